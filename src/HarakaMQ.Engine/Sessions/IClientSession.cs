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
    /// <summary>When the client was last heard, which renews its lease.</summary>
    Instant LastHeard { get; }

    /// <summary>False while all that has arrived could be a replay.</summary>
    bool IsConfirmed => true;

    /// <summary>Whether its front end ends the session itself when the client is silent, so that the lease holds until then.</summary>
    bool HoldsLease => false;

    NetworkPath Path => default;

    /// <summary>Says whether the session <see cref="IsConfirmed"/>, and if not, asks the client for what will confirm it.</summary>
    bool RequireConfirmation() => true;

    /// <summary>There may be something new to submit, report or deliver. The front end looks in its next turn, not in this call.</summary>
    void Wake();

    /// <summary>Another client is about to take this one's id. This one should start no more handlers, and send its acks.</summary>
    void AnnounceHandover()
    {
    }

    /// <summary>The one thing that is pushed, since it waits nowhere. False if the session has no room for it, or no use.</summary>
    bool TryDeliver(long consumer, in AtMostOnceMessage message) => false;

    /// <summary>The engine has closed the session. With <paramref name="reconnect"/>, the client should open another now.</summary>
    void End(bool reconnect);
}

/// <param name="Peer">Where the client says that it is.</param>
/// <param name="TakesWakeUps">Whether that address is validated, and a wake-up sent there brings the client back.</param>
/// <param name="RoundTrip">Zero until it is measured.</param>
/// <param name="Loss">The share of recent packets that were lost.</param>
internal readonly record struct NetworkPath(PeerAddress Peer, bool TakesWakeUps, TimeSpan RoundTrip, double Loss);

/// <summary>What the committed state says of a client.</summary>
/// <param name="Code">Whether its publishes are taken, or wait for disk space.</param>
/// <param name="ResetAt">Changes when the broker finds that it has lost some of this client's state.</param>
/// <param name="LeaseExpiredAt">Changes when its lease expires.</param>
/// <param name="Control">The latest run of which this session submitted control commands, and how many of them are committed.</param>
/// <param name="Publishes">The same for publishes. Runs that the session submitted before that one are committed whole.</param>
internal readonly record struct ClientStatus(StatusCode Code, long ResetAt, long LeaseExpiredAt, RunCount Control, RunCount Publishes);
