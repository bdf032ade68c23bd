using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Uplink;
using HarakaMQ.Engine;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Management;

/// <summary>All that reports may read of a running broker.</summary>
internal sealed class BrokerView(MessageEngine engine, IMembership membership, TrafficCounters traffic, BrokerOptions options)
{
    public EngineView Engine { get; } = engine.View;

    public IStateView State => Engine.State;

    public TrafficCounters Traffic => traffic;

    public int MqttConnections { get; set; }

    public int AmqpConnections { get; set; }

    public int Sessions => traffic.Sessions + MqttConnections + AmqpConnections;

    public BrokerOptions Options => options;

    /// <summary>Null for a broker that is no site.</summary>
    public HubDialer? Uplink { get; set; }

    /// <inheritdoc cref="IMembership.VerifiedCut"/>
    public long? VerifiedCut => membership.VerifiedCut;

    public IReadOnlyList<MemberStatus> DescribeMembers(Instant now) => membership.Describe(now);

    public double SecondsSince(long logTime, Instant now) => Math.Round(Engine.AgeOf(logTime, now).TotalSeconds, 3);
}
