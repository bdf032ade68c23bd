using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>A member's traffic with the others, as its host drives it.</summary>
internal interface IReplication
{
    /// <summary>Whether, after <see cref="Leave"/>, the others go on without this broker or cannot go on at all.</summary>
    bool HasHandedOver { get; }

    /// <summary>Whether the broker must be built anew from its folder, where another member's checkpoint may be waiting.</summary>
    bool WantsRestart { get; }

    Instant NextDeadline { get; }

    /// <summary>False if the datagram is not for a session that this broker dialed.</summary>
    bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram);

    /// <summary>Exchanges records and cuts, and has the journal apply those that are committed.</summary>
    /// <exception cref="BrokerException">This broker does not belong in the cluster that it found.</exception>
    void Advance(Instant now);

    bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written);

    IDiskJob? PollDiskJob();

    /// <summary>Takes a session that another broker dialed. Null if this one has no use for such.</summary>
    ISessionHandler? Accept(Session session, Listener listener);

    /// <summary>Begins a clean stop.</summary>
    void Leave();

    /// <summary>Syncs what it has written. No disk job may be under way.</summary>
    void Shutdown();
}
