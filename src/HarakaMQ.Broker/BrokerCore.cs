using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Broker;

/// <summary>The whole broker, without its sockets, threads and clock.</summary>
internal sealed class BrokerCore(
    Journal journal, Switchboard board, LeaseKeeper leases, ExpiryTimer expiry, Checkpointer checkpointer, DiskGuard disk) : IEndpoint
{
    private static readonly TimeSpan SweepInterval = TimeSpan.FromSeconds(1);

    private Instant _sweepAt = Instant.LongAgo;

    public Instant NextDeadline => Instant.Min(Instant.Min(_sweepAt, expiry.Deadline), board.Listener.NextDeadline);

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        board.Listener.HandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        bool committed = journal.ApplyCommitted();
        if (committed)
            board.Announce(journal.Effects);

        if (now >= _sweepAt)
        {
            _sweepAt = now + SweepInterval;
            leases.Sweep(now);
            board.Listener.CloseIdleSessions(now);
            checkpointer.LookForSpace();
            disk.Sweep();
            journal.TrimBuffers();
            board.LargeMessages.CloseStalled(now);
            board.WakeThoseWaitingForRoom();
        }
        else if (committed && disk.Check() == Verdict.Welcome)
        {
            board.WakeThoseWaitingForRoom();
        }

        expiry.Advance(now);
        board.Listener.HandleTimeout(now);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        board.Listener.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => journal.PollSync() ?? checkpointer.Poll();

    /// <summary>Leaves the folder so that the next start has nothing to replay. No disk job may be under way.</summary>
    public void Shutdown()
    {
        journal.Log.SyncNow();
        journal.ApplyCommitted();
        if (checkpointer.IsUpToDate)
            return;

        IDiskJob checkpoint = checkpointer.Begin();
        checkpoint.Run();
        checkpoint.Complete();
    }
}
