using System.Globalization;
using System.Net;
using DotNext.IO;
using DotNext.Net.Cluster;
using DotNext.Net.Cluster.Consensus.Raft;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>A voter as DotNext sees it: named by the id in its data folder, not by an address, and called over our sessions.</summary>
internal sealed class DotNextMember(ulong id, bool isRemote, DotNextBallot ballot) : IRaftClusterMember, IDisposable
{
    private IRaftClusterMember.ReplicationState _state;

    public event Action<ClusterMemberStatusChangedEventArgs> MemberStatusChanged
    {
        add { }
        remove { }
    }

    public EndPoint EndPoint { get; } = new DnsEndPoint(id.ToString("x16", CultureInfo.InvariantCulture), 0);

    public ClusterMemberId Id { get; } = IdOf(id);

    public bool IsRemote => isRemote;

    public bool IsLeader => false;

    public ClusterMemberStatus Status => ClusterMemberStatus.Unknown;

    ref IRaftClusterMember.ReplicationState IRaftClusterMember.State => ref _state;

    public static ClusterMemberId IdOf(ulong id)
    {
        Span<byte> bytes = stackalloc byte[ClusterMemberId.Size];
        BitConverter.TryWriteBytes(bytes, id);
        return new ClusterMemberId(bytes);
    }

    public async Task<Result<PreVoteResult>> PreVoteAsync(long term, long lastLogIndex, long lastLogTerm, CancellationToken token)
    {
        RaftAnswer answer =
            await CallAsync(new RaftCall(RaftVerb.PreVote, term, new CutId(lastLogIndex, lastLogTerm), 0, []), token).ConfigureAwait(false);
        return new Result<PreVoteResult>
        {
            Term = answer.Term,
            Value = answer.Result switch
            {
                RaftResult.Granted => PreVoteResult.Accepted,
                RaftResult.RefusedByLeader => PreVoteResult.RejectedByLeader,
                _ => PreVoteResult.RejectedByFollower,
            },
        };
    }

    public async Task<Result<bool>> VoteAsync(long term, long lastLogIndex, long lastLogTerm, CancellationToken token)
    {
        RaftAnswer answer =
            await CallAsync(new RaftCall(RaftVerb.Vote, term, new CutId(lastLogIndex, lastLogTerm), 0, []), token).ConfigureAwait(false);
        return new Result<bool> { Term = answer.Term, Value = answer.Result == RaftResult.Granted };
    }

    public Task<Result<ReplicationStatus>> AppendEntriesAsync<TEntry, TList>(
        long term, TList entries, long prevLogIndex, long prevLogTerm, long commitIndex, CancellationToken token)
        where TEntry : IRaftLogEntry
        where TList : IReadOnlyList<TEntry>
    {
        LoggedCut[] cuts = [.. entries.Cast<DotNextEntry>().Select(entry => entry.Cut)];
        return AppendAsync(new RaftCall(RaftVerb.Append, term, new CutId(prevLogIndex, prevLogTerm), commitIndex, cuts), token);
    }

    /// <summary>Only asks whether the follower has come this far. If not, it fetches a checkpoint by itself.</summary>
    public async Task<Result<HeartbeatResult>> InstallSnapshotAsync(
        long term, IRaftLogEntry snapshot, long snapshotIndex, IDataTransferObject configuration, long configurationVersion,
        CancellationToken token)
    {
        var call = new RaftCall(RaftVerb.Append, term, new CutId(snapshotIndex, snapshot.Term), snapshotIndex, []);
        Result<ReplicationStatus> result = await AppendAsync(call, token).ConfigureAwait(false);
        return new Result<HeartbeatResult> { Term = result.Term, Value = result.Value.Result };
    }

    public Task<long?> SynchronizeAsync(long commitIndex, CancellationToken token) => Task.FromResult<long?>(null);

    public Task<bool> ResignAsync(CancellationToken token) => Task.FromResult(false);

    public ValueTask<IReadOnlyDictionary<string, string>> GetMetadataAsync(bool refresh = false, CancellationToken token = default) =>
        new(new Dictionary<string, string>());

    public ValueTask CancelPendingRequestsAsync() => ValueTask.CompletedTask;

    public void Dispose()
    {
    }

    private async Task<Result<ReplicationStatus>> AppendAsync(RaftCall call, CancellationToken token)
    {
        RaftAnswer answer = await CallAsync(call, token).ConfigureAwait(false);
        CutId last = call.Cuts is [.., var cut] ? cut.Id : call.Previous;
        HeartbeatResult result = answer.Result != RaftResult.Granted ? HeartbeatResult.Rejected
            : last.Term == call.Term ? HeartbeatResult.ReplicatedWithLeaderTerm
            : HeartbeatResult.Replicated;

        // After a refusal DotNext goes back one entry a round, or to just after this index.
        long lastIndex = result == HeartbeatResult.Rejected ? answer.Committed : last.Index;
        var status = new ReplicationStatus { Result = result, LastIndex = lastIndex };
        return new Result<ReplicationStatus> { Term = answer.Term, Value = status };
    }

    private async Task<RaftAnswer> CallAsync(RaftCall call, CancellationToken token) => !isRemote
        ? new RaftAnswer(RaftResult.Granted, call.Term)
        : await ballot.CallAsync(id, call).WaitAsync(token).ConfigureAwait(false) ?? throw new MemberUnavailableException(this);
}
