using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>What commits a broker's records: its own disk, or a majority of brokers.</summary>
internal interface ICluster
{
    QuorumState QuorumState { get; }

    /// <summary>What to tell clients, as the same instance until it changes. Null until this broker has been admitted.</summary>
    MemberList? Members { get; }

    bool IsMaster { get; }

    /// <summary>Whether the state was recently seen to be the cluster's latest, so that decisions can be based on it.</summary>
    bool IsCurrent { get; }

    /// <summary>Rises whenever the master, the members or the set of those that answer changes.</summary>
    long Changes { get; }

    /// <summary>Whether, after <see cref="Leave"/>, the others go on without this broker or cannot go on at all.</summary>
    bool HasHandedOver { get; }

    /// <summary>Whether the broker must be built anew from its folder, where another member's checkpoint may be waiting.</summary>
    bool WantsRestart { get; }

    Instant NextDeadline { get; }

    bool IsUp(ulong member);

    /// <summary>A log time such that no member holds an uncommitted record that could revive a client last seen by then.</summary>
    long FindHorizon();

    /// <summary>False if the datagram is not for a session that this broker dialed.</summary>
    bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram);

    /// <summary>True if records were applied.</summary>
    /// <exception cref="BrokerException">This broker does not belong in the cluster that it found.</exception>
    bool Advance(Instant now);

    bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written);

    IDiskJob? PollDiskJob();

    /// <summary>Takes a session that another broker dialed. Null if this one has no use for such.</summary>
    ISessionHandler? Accept(Session session, Listener listener);

    /// <summary>Asks for a change of members. Call again until it gives the reply.</summary>
    AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay);

    IReadOnlyList<MemberStatus> Describe(Instant now);

    /// <summary>Notes how many lasting clients are here, and gives an address for each that would be better off elsewhere.</summary>
    IEnumerable<string> Spread(Instant now, int clients);

    /// <summary>Begins a clean stop.</summary>
    void Leave();

    /// <summary>Syncs what it has written. No disk job may be under way.</summary>
    void Shutdown();
}
