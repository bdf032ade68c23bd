using System.Text;
using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Sessions;

/// <summary>MQTT and AMQP clients log in as users, and each protocol has client ids of its own.</summary>
internal enum ClientProtocol
{
    Native,
    Mqtt,
    Amqp,
    Link,
}

/// <summary>Who connects.</summary>
/// <param name="ClientId">The client's name, which is scoped by its key.</param>
/// <param name="Run">Names this start of the client. Its commands are numbered from 1 in each run.</param>
/// <param name="LeaseSeconds">How long the run may be silent before its consumers and its will end.</param>
/// <param name="Predecessor">The last run that a broker accepted from this client, or zero.</param>
/// <param name="Attempt">Counts this run's sessions, so that a late one cannot displace a newer one.</param>
/// <param name="HasEarlierAcks">Whether earlier runs' control commands are still to come.</param>
/// <param name="ControlConfirmed">How many of this run's control commands the client has seen confirmed.</param>
internal sealed record ConnectRequest(
    string ClientId,
    ulong Run,
    int LeaseSeconds,
    ulong Predecessor = 0,
    long Attempt = 1,
    bool HasEarlierAcks = false,
    long ControlConfirmed = 0)
{
    /// <summary>Whether a live run of this client is told first, and given a moment to send its acks. Otherwise it ends at once.</summary>
    public bool AnnouncesHandover { get; init; }

    public ClientProtocol Protocol { get; init; }

    public bool IsValid => Run != 0 && Names.CheckClientId(ClientId) is null
        && (Protocol == ClientProtocol.Native || Encoding.UTF8.GetByteCount(ClientId) <= Limits.MaxMqttClientIdBytes);
}
