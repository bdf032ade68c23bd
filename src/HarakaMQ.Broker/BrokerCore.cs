using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Broker;

/// <summary>The whole broker, without its sockets, threads and clock.</summary>
internal sealed class BrokerCore(
    Journal journal, ICluster cluster, Switchboard board, LeaseKeeper leases, ExpiryTimer expiry, Checkpointer checkpointer, DiskGuard disk)
    : IEndpoint
{
    private static readonly TimeSpan SweepInterval = TimeSpan.FromSeconds(1);

    private Instant _sweepAt = Instant.LongAgo;
    private long _clusterChanges;

    public ICluster Cluster => cluster;

    public Switchboard Board => board;

    /// <summary>Whether it has been told to leave, and nobody depends on it any more.</summary>
    public bool HasHandedOver => cluster.HasHandedOver && (board.Options.Cluster is null || !board.HasLastingClients);

    public Instant NextDeadline =>
        Instant.Min(Instant.Min(_sweepAt, expiry.Deadline), Instant.Min(board.Listener.NextDeadline, cluster.NextDeadline));

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        if (cluster.TryHandleDatagram(now, from, datagram))
            board.Listener.Traffic.Received++;
        else
            board.Listener.HandleDatagram(now, from, datagram);
    }

    public void Advance(Instant now)
    {
        board.Listener.Advance(now);
        if (cluster.Advance(now))
            board.Announce(journal.Effects);
        board.AnnounceReach();

        if (now >= _sweepAt || cluster.Changes != _clusterChanges)
            Sweep(now);
        else if (board.IsAnyWaitingForRoom && journal.HasRoom && disk.Check() == StatusCode.Welcome)
            board.WakeThoseWaitingForRoom();
        expiry.Advance(now);
        board.Listener.Advance(now);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        if (board.Listener.PollTransmit(now, destination, out to, out written))
            return true;
        if (!cluster.PollTransmit(now, destination, out to, out written))
            return false;

        board.Listener.Traffic.Sent++;
        return true;
    }

    public IDiskJob? PollDiskJob(Instant now) =>
        cluster.WantsRestart ? null : journal.Logs.PollSync() ?? cluster.PollDiskJob() ?? checkpointer.Poll();

    /// <summary>Leaves the folder so that the next start has nothing to replay. No disk job may be under way.</summary>
    public void Shutdown()
    {
        foreach (MemberLog member in journal.Logs.All)
            member.Log.SyncNow();
        cluster.Shutdown();
        if (checkpointer.IsUpToDate)
            return;

        IDiskJob checkpoint = checkpointer.Begin();
        checkpoint.Run();
        checkpoint.Complete();
    }

    private void Sweep(Instant now)
    {
        (_sweepAt, _clusterChanges) = (now + SweepInterval, cluster.Changes);
        leases.Sweep(now);
        checkpointer.LookForSpace();
        disk.Sweep();
        journal.Pending.Sweep();
        journal.TrimBuffers();
        board.Sweep(now);
    }
}
