using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Gathers what this member tells the others of itself.</summary>
internal sealed class PongSource(
    Journal journal, CutLog cuts, RaftHost raft, IQuorum quorum, MembershipRequests requests, Balancer balancer,
    CheckpointSource checkpoints, StateVerifier verifier, CopyRoom room, DeclinedLogs declined, SlowDiskDetector speed,
    Func<long> dateShift)
{
    /// <summary>Changes whenever there is news of that kind, or of the members.</summary>
    public (long Changes, long Progress) NewsFor(Interest interest)
    {
        if (interest != Interest.Syncs)
            return (quorum.Changes, interest == Interest.Commits ? cuts.Committed.Index : 0);

        long progress = requests.Pending is null ? 0 : -1;
        foreach (MemberLog member in journal.Logs.All)
            progress += member.Log.Synced;
        return (quorum.Changes, progress);
    }

    public Pong Make(Instant now, ulong caller = 0) => new()
    {
        DateShift = dateShift(),
        LogShift = journal.Clock.TimeAt(now) - now.Microseconds,
        MasterTerm = quorum.IsMaster && raft.IsLeader ? cuts.Term : 0,
        IsCurrent = quorum.IsCurrent,
        QuorumState = quorum.QuorumState,
        Clients = balancer.Clients,
        Committed = cuts.Committed,
        Base = cuts.Base,
        Applied = journal.AppliedCut.Index,
        AppliedTime = journal.AppliedTime,
        Checkpoint = checkpoints.OfferedCut,
        OwnEnd = journal.Log.End,
        Starts = [.. journal.Logs.All.Select(member => new LogPosition(member.Origin, member.Log.Start))],
        Synced = [.. journal.Logs.All.Select(member => new LogPosition(member.Origin, member.Log.Synced))],
        MembershipRequest = requests.Pending,
        StateHash = verifier.Latest,
        Disk = ReportDisk(room.Report(), caller),
    };

    private DiskReport ReportDisk(DiskReport space, ulong caller) => space with
    {
        Trouble = space.Trouble | (speed.IsSlow ? DiskTrouble.Slow : DiskTrouble.None)
            | (declined.IsEmpty ? DiskTrouble.None : DiskTrouble.Declines)
            | (declined.Contains(caller) ? DiskTrouble.DeclinesYours : DiskTrouble.None)
            | (declined.IsStranded ? DiskTrouble.Stranded : DiskTrouble.None),
        SyncMicroseconds = (long)speed.SyncTime.TotalMicroseconds,
    };
}
