using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>The master's part: one cut at a time, which takes in all that was synced while the last was in flight.</summary>
internal sealed class CutProposer(Journal journal, CutLog cuts, Peers peers, ReconfigurationPlanner planner)
{
    // Bounds the time that applying one cut takes, when a long tentative log arrives at once.
    private const int MaxSegmentsPerLog = 2;

    /// <summary>The cut to append next, or null if there is nothing new or the last is not applied yet.</summary>
    /// <param name="now">The time.</param>
    /// <param name="founding">The configuration for the first cut.</param>
    public Cut? Next(Instant now, ClusterConfig founding)
    {
        if (journal.AppliedCut != cuts.Last)
            return null;
        if (journal.ClusterConfig is not { } config)
            return new Cut(journal.Clock.TimeAt(now), [], founding);

        // A cut that changes the members names every log, so that one that was never in a cut can still be retired and deleted.
        if (planner.Next(config) is { } changed)
        {
            IEnumerable<ulong> origins = config.Members.Select(member => member.Id).Where(id => id != 0);
            return new Cut(
                journal.Clock.TimeAt(now),
                [.. origins.Select(origin => new LogPosition(origin, journal.AppliedIn(origin)))],
                changed with { Cut = new CutId(cuts.Last.Index + 1, cuts.Term) });
        }

        List<LogPosition>? positions = null;
        foreach (Member member in config.Members)
        {
            long applied = journal.AppliedIn(member.Id);
            long end = Math.Min(SyncedByMajority(member.Id), LogFormat.SegmentStart(LogFormat.SegmentOf(applied) + MaxSegmentsPerLog));
            if (end > applied)
                (positions ??= []).Add(new LogPosition(member.Id, end));
        }

        return positions is null ? null : new Cut(journal.Clock.TimeAt(now), [.. positions]);
    }

    // The position that two of the three voters have synced, which is the second highest.
    private long SyncedByMajority(ulong origin)
    {
        long first = journal.Logs.Find(origin)?.Log.Synced ?? 0;
        long second = 0;
        foreach (Peer peer in peers.Up)
        {
            long synced = peer.Member!.IsVoter ? peer.Pong!.SyncedIn(origin) : 0;
            second = Math.Max(second, Math.Min(first, synced));
            first = Math.Max(first, synced);
        }

        return second;
    }
}
