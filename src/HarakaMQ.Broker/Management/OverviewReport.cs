using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Management;

/// <summary>The broker's totals and health. It reads no file, and its size does not grow with the clients.</summary>
internal static class OverviewReport
{
    public static Overview Take(Switchboard board, Instant now)
    {
        (BrokerOptions options, Journal journal, TrafficCounters traffic) = (board.Options, board.Journal, board.Listener.Traffic);
        (BrokerState state, MessageCounts counts) = (journal.State, journal.State.Context.Counts);
        return new Overview(
            options.Name, options.Address, Trouble(board), options.Keyring is not null, now.Microseconds / 1e6,
            new MessageTotals(counts.Published, counts.Unrouted, counts.Delivered, counts.Acknowledged, counts.GivenUp),
            SumQueues(state), state.Clients.Count, board.Listener.SessionCount, state.Retained.All.Count,
            new DiskUse(journal.Logs.Bytes, options.MaxDiskBytes, board.Disk.FreeBytes, board.Disk.Check() != StatusCode.Welcome),
            new DatagramTotals(traffic.Received, traffic.Sent, traffic.Dropped),
            Members(board, now),
            [.. state.Strays.All.Select(stray => new StrayRow(
                stray.Exchange.ToString(), stray.Key.ToString(), stray.Count, journal.SecondsSince(stray.Time, now)))]);
    }

    public static MemberRow[] Members(Switchboard board, Instant now) => [.. board.Cluster.Describe(now).Select(
        it => new MemberRow(it.Name, it.Address, it.State, it.IsVoter, it.Lag, it.ClockOffset?.TotalMilliseconds, it.Clients))];

    /// <summary>Why publishes are not being confirmed here, or null if they are.</summary>
    public static string? Trouble(Switchboard board) =>
        board.Cluster.QuorumState == QuorumState.Leaving ? "This broker is stopping, or leaving its cluster."
        : !board.Cluster.IsCurrent ? "This broker is not in step with a majority of its cluster. Publishes are stored, and not confirmed."
        : board.Disk.Check() switch
        {
            StatusCode.DiskLimit => "Publishes wait: the log has reached MaxDiskBytes. Drain, purge or delete the fullest queues.",
            StatusCode.DiskFull => "Publishes wait: the disk is nearly full. Free some space, or purge or delete the fullest queues.",
            _ => null,
        };

    public static double SecondsSince(this Journal journal, long logTime, Instant now) =>
        Math.Round(Math.Max(0, journal.Clock.TimeAt(now) - logTime) / 1e6, 3);

    private static QueueTotals SumQueues(BrokerState state)
    {
        (long ready, long unacked, long parked, int consumers, int unattended) = (0, 0, 0, 0, 0);
        foreach (SmartQueue queue in state.Queues.Values)
        {
            (unacked, consumers) = (unacked + queue.Unacked, consumers + queue.Consumers.Count);
            if (queue.Ready == 0)
                continue;

            if (QueueReport.IsParked(queue))
                parked += queue.Ready;
            else
                (ready, unattended) = (ready + queue.Ready, unattended + (queue.Consumers.Count == 0 ? 1 : 0));
        }

        return new QueueTotals(state.Queues.Count, ready, unacked, parked, consumers, unattended);
    }
}
