using HarakaMQ.Broker.Cluster.Messages;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>Carries DotNext's calls to the other two voters, and ends its waiting as soon as one of them makes a majority.</summary>
internal sealed class DotNextBallot(RaftGroup group, DotNextGate gate)
{
    private readonly List<(RaftVerb Verb, TaskCompletionSource<RaftAnswer?> Done)> _open = [];

    /// <summary>Null if no answer came, or none is needed any more.</summary>
    public Task<RaftAnswer?> CallAsync(ulong to, RaftCall call)
    {
        // A candidate gives up after one election timeout, so a vote must end before that.
        TimeSpan timeout = call.Verb == RaftVerb.Append
            ? group.AppendTimeout
            : group.ElectionTimeout * (call.Verb == RaftVerb.PreVote ? 0.5 : 0.8);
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
            // DotNext waits for every voter, and a dead one would hold the election up.
            foreach ((RaftVerb verb, TaskCompletionSource<RaftAnswer?> done) in _open)
            {
                if (verb == call.Verb)
                    done.TrySetResult(null);
            }
        }
        else if (call.Cuts is [.., { Id: var last }] && last.Term == call.Term && group.Log.Matches(last))
        {
            // DotNext counts only the first answer of a round, so a follower that lags and refuses at once would hold commits up.
            group.Log.CommitOnceSynced(last.Index);
        }
    }
}
