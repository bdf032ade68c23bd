using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>Carries DotNext's calls to the other two voters, and ends its waiting as soon as one of them makes a majority.</summary>
internal sealed class DotNextBallot(RaftGroup group, DotNextGate gate)
{
    private readonly List<(RaftVerb Verb, TaskCompletionSource<RaftAnswer?> Done)> _open = [];

    /// <summary>Whether <see cref="CanvassAsync"/> is under way, during which DotNext takes no call. Read it under the gate.</summary>
    public bool IsCanvassing { get; private set; }

    /// <summary>Null if no answer came, or none is needed any more. A candidate gives up after one election timeout.</summary>
    public Task<RaftAnswer?> CallAsync(ulong to, RaftCall call) => CallAsync(
        to, call, call.Verb == RaftVerb.Append ? group.AppendTimeout : group.ElectionTimeout * (call.Verb == RaftVerb.PreVote ? 0.5 : 0.8));

    /// <summary>
    /// Collects the votes of a new term before DotNext starts its timer. A vote waits for the voter's disk, which may take longer than
    /// that timer allows. When DotNext then asks, the voters only repeat what they have synced.
    /// </summary>
    public async Task CanvassAsync(long term)
    {
        CutId last = gate.Read(log =>
        {
            IsCanvassing = true;
            return log.Last;
        });
        var call = new RaftCall(RaftVerb.Vote, term, last, 0, []);
        await Task.WhenAll(group.Others.Select(voter => CallAsync(voter, call, group.AppendTimeout))).ConfigureAwait(false);
        gate.Read(_ => IsCanvassing = false);
    }

    /// <summary>DotNext waits for every voter, and a dead one would hold the election up. Call under the gate.</summary>
    public void StopWaiting(RaftVerb verb)
    {
        foreach ((RaftVerb asked, TaskCompletionSource<RaftAnswer?> done) in _open)
        {
            if (asked == verb)
                done.TrySetResult(null);
        }
    }

    private Task<RaftAnswer?> CallAsync(ulong to, RaftCall call, TimeSpan timeout)
    {
        var done = new TaskCompletionSource<RaftAnswer?>(TaskCreationOptions.RunContinuationsAsynchronously);
        bool isOpen = gate.Change(() =>
        {
            _open.Add((call.Verb, done));
            group.Call(to, call, timeout, answer =>
            {
                _open.Remove((call.Verb, done));
                done.TrySetResult(answer);
                if (answer?.Result == RaftResult.Granted)
                    HandleMajority(call);
            });
        });
        return isOpen ? done.Task : Task.FromResult<RaftAnswer?>(null);
    }

    private void HandleMajority(RaftCall call)
    {
        if (call.Verb != RaftVerb.Append)
        {
            StopWaiting(call.Verb);
        }
        else if (call.Cuts is [.., { Id: var last }] && last.Term == call.Term && group.Log.Matches(last))
        {
            // DotNext counts only the first answer of a round, so a follower that lags and refuses at once would hold commits up.
            group.Log.CommitOnceSynced(last.Index);
        }
    }
}
