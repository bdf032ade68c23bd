using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker;

/// <summary>The checked <see cref="UplinkSettings"/>.</summary>
internal sealed record UplinkOptions(HostAndPort[] Hubs, AccessKey? Key, string[] Send, string[] Receive)
{
    public string Address { get; } = string.Join(", ", Hubs);

    public Uri? WebSocket { get; init; }

    public QueueLimits Limits { get; init; } = QueueLimits.None;
}
