using System.Diagnostics;
using DotNext.IO.Log;
using DotNext.Net.Cluster;
using DotNext.Net.Cluster.Consensus.Raft;
using HarakaMQ.Broker.Cluster.Messages;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>DotNext's state machine with no transport of its own, and three members that never change.</summary>
internal sealed class DotNextCluster(TimeSpan electionTimeout)
    : RaftCluster<DotNextMember>(new Timing((int)electionTimeout.TotalMilliseconds))
{
    public async Task StartAsync(DotNextMember[] members)
    {
        ConfigurationChangeScope change = await ChangeConfigurationAsync(CancellationToken.None).ConfigureAwait(false);
        Array.ForEach(members, change.MarkAsAdded);
        await change.DisposeAsync().ConfigureAwait(false);
        await StartAsync(CancellationToken.None).ConfigureAwait(false);
        StartFollowing();
    }

    /// <summary>The error that has stopped it for good, which it shows only by throwing here.</summary>
    public Exception? FindFailure()
    {
        try
        {
            _ = ConsensusToken;
            return null;
        }
        catch (UnreachableException error)
        {
            return error;
        }
    }

    public async Task<RaftResult> AnswerAsync(ClusterMemberId from, RaftCall call)
    {
        (long index, long term) = call.Previous;
        if (call.Verb == RaftVerb.PreVote)
        {
            // DotNext's own transports add the one on the way in.
            Result<PreVoteResult> poll = await PreVoteAsync(from, call.Term + 1, index, term, 0, default).ConfigureAwait(false);
            return poll.Value switch
            {
                PreVoteResult.Accepted => RaftResult.Granted,
                PreVoteResult.RejectedByLeader => RaftResult.RefusedByLeader,
                _ => RaftResult.Refused,
            };
        }

        if (call.Verb == RaftVerb.Vote)
        {
            Result<bool> vote = await VoteAsync(from, call.Term, index, term, 0, default).ConfigureAwait(false);
            return vote.Value ? RaftResult.Granted : RaftResult.Refused;
        }

        var entries = new LogEntryProducer<DotNextEntry>([.. call.Cuts.Select(cut => new DotNextEntry(cut))]);
        Result<ReplicationStatus> appended =
            await AppendEntriesAsync(from, call.Term, entries, index, term, call.Committed, 0, default).ConfigureAwait(false);
        return appended.Value.Result is HeartbeatResult.Replicated or HeartbeatResult.ReplicatedWithLeaderTerm
            ? RaftResult.Granted
            : RaftResult.Refused;
    }

    private sealed class Timing(int milliseconds) : IClusterMemberConfiguration
    {
        public double HeartbeatThreshold => 0.3;

        public ElectionTimeout ElectionTimeout => new() { LowerValue = milliseconds, UpperValue = milliseconds * 3 / 2 };

        public bool Standby => false;

        public bool IsLeaderLeaseEnabled => false;
    }
}
