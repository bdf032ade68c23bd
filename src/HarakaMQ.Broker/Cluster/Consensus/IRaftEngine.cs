using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster.Consensus;

/// <summary>
/// Raft for one epoch of three voters: it elects a leader, copies the leader's cuts to the others' logs, and commits them. It writes
/// to the <see cref="CutLog"/> without waiting for the disk, because <see cref="RaftHost"/> holds back what depends on a sync.
/// </summary>
internal interface IRaftEngine : IDisposable
{
    /// <summary>Whether it won the log's current term and has not stepped down.</summary>
    bool IsLeader { get; }

    /// <summary>Whether it has stopped working, so that a new one must take its place.</summary>
    bool HasFailed { get; }

    Instant NextDeadline { get; }

    void Advance(Instant now);

    /// <summary>Sends what the leader has just appended to its log.</summary>
    void Replicate(Instant now);

    /// <summary>Takes another voter's call, and answers it once, now or later.</summary>
    void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> answer);

    /// <summary>Steps down if it leads, and is never a candidate again. It still votes.</summary>
    void Resign();
}

/// <summary>Calls another voter. <paramref name="done"/> is called once, later, and with null if no answer came in time.</summary>
internal delegate void RaftCaller(ulong to, RaftCall call, TimeSpan timeout, Action<RaftAnswer?> done);

/// <summary>What a Raft engine works with.</summary>
internal sealed record RaftGroup(ulong Self, ulong[] Others, CutLog Log, RaftCaller Call, TimeSpan ElectionTimeout)
{
    /// <summary>Long, because the answer waits for the follower's disk. A call to a follower that goes down fails at once.</summary>
    public TimeSpan AppendTimeout => Durations.Max(2 * ElectionTimeout, TimeSpan.FromSeconds(5));
}
