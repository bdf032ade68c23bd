using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// What a front end implements for each connected client. The engine pushes no data through it: it wakes the session, which then
/// pulls from its <see cref="EngineSession"/>. The defaults suit a connection whose handshake has shown that the client is there.
/// </summary>
internal interface IClientSession
{
    /// <summary>Keeps the client's lease.</summary>
    Instant LastHeard { get; }

    /// <summary>False while all that has arrived could be a replay.</summary>
    bool IsConfirmed => true;

    NetworkPath Path => default;

    /// <summary>Says whether the session <see cref="IsConfirmed"/>, and if not, asks the client for what will confirm it.</summary>
    bool RequireConfirmation() => true;

    /// <summary>There may be something new to submit, report or deliver. The front end looks in its next turn, not in this call.</summary>
    void Wake();

    /// <summary>The engine has closed the session. With <paramref name="reconnect"/>, the client should open another now.</summary>
    void End(bool reconnect);
}

/// <param name="Peer">Where the client says that it is.</param>
/// <param name="TakesWakeUps">Whether that address is validated, and a wake-up sent there brings the client back.</param>
/// <param name="RoundTrip">Zero until it is measured.</param>
/// <param name="Loss">The share of recent packets that were lost.</param>
internal readonly record struct NetworkPath(PeerAddress Peer, bool TakesWakeUps, TimeSpan RoundTrip, double Loss);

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
    public bool IsValid => Run != 0 && Names.CheckClientId(ClientId) is null;
}

/// <summary>What the committed state says of a client.</summary>
/// <param name="Code">Whether its publishes are taken, or wait for disk space.</param>
/// <param name="ResetAt">Changes when the broker finds that it has lost some of this client's state.</param>
/// <param name="LeaseExpiredAt">Changes when its lease expires.</param>
/// <param name="Control">The latest run of which this session submitted control commands, and how many of them are committed.</param>
/// <param name="Publishes">The same for publishes. Runs that the session submitted before that one are committed whole.</param>
internal readonly record struct ClientStatus(StatusCode Code, long ResetAt, long LeaseExpiredAt, RunCount Control, RunCount Publishes);
