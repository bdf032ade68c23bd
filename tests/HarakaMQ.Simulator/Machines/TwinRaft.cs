using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;

namespace HarakaMQ.Simulator.Machines;

/// <summary>
/// Stands in for DotNext, whose threads and timers no seed can replay: plain Raft with pre-votes, on the real log and calls.
/// </summary>
internal sealed class TwinRaft(RaftGroup group, SeededRandom random) : IRaftEngine
{
    private readonly CutLog _log = group.Log;
    private readonly int _epoch = group.Log.Epoch;
    private Follower[] _followers = [];
    private long _leadTerm = -1;
    private Instant _now;
    private Instant _heardAt = Instant.LongAgo;
    private Instant _standAt = Instant.LongAgo;
    private bool _hasResigned;
    private bool _isDisposed;

    public bool IsLeader => _leadTerm == _log.Term;

    public bool HasFailed => false;

    public Instant NextDeadline => IsLeader
        ? _followers.Where(it => !it.IsBusy).Select(it => it.DueAt).DefaultIfEmpty(Instant.Never).Min()
        : _standAt;

    private TimeSpan Timeout => group.ElectionTimeout;

    public void Advance(Instant now)
    {
        _now = now;
        if (_standAt == Instant.LongAgo)
            Wait();
        if (IsLeader && Array.TrueForAll(_followers, follower => follower.HasFailed))
            _leadTerm = -1;
        if (IsLeader)
        {
            Wait();
            Replicate(now);
        }
        else if (now >= _standAt)
        {
            Wait();
            if (!_hasResigned)
                Canvass(RaftVerb.PreVote, Stand);
        }
    }

    public void Replicate(Instant now)
    {
        foreach (Follower follower in _followers)
        {
            if (!follower.IsBusy && (now >= follower.DueAt || (follower.IsInStep && follower.Next <= _log.Last.Index)))
                Send(follower);
        }
    }

    public void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> answer)
    {
        _now = now;
        bool granted = call.Verb == RaftVerb.Append ? Append(call) : Vote(from, call);
        answer(new RaftAnswer(granted ? RaftResult.Granted : RaftResult.Refused, _log.Term, _log.Committed.Index));
    }

    public void Resign() => (_hasResigned, _leadTerm) = (true, -1);

    public void Dispose() => _isDisposed = true;

    private void Wait() => _standAt = _now + random.Between(Timeout, 1.5 * Timeout);

    private bool Vote(ulong from, RaftCall call)
    {
        if (call.Term < _log.Term || IsLeader || _now - _heardAt < Timeout)
            return false;

        bool isUpToDate = (call.Previous.Term, call.Previous.Index).CompareTo((_log.Last.Term, _log.Last.Index)) >= 0;
        if (call.Verb == RaftVerb.PreVote)
            return isUpToDate;
        if (call.Term > _log.Term)
            _log.SetTerm(call.Term, vote: 0);
        if (!isUpToDate || (_log.Vote != 0 && _log.Vote != from))
            return false;

        _log.SetTerm(call.Term, from);
        Wait();
        return true;
    }

    private bool Append(RaftCall call)
    {
        if (call.Term < _log.Term)
            return false;
        if (call.Term > _log.Term)
            _log.SetTerm(call.Term, vote: 0);

        _heardAt = _now;
        Wait();
        if (!_log.Matches(call.Previous))
            return false;

        Array.ForEach(call.Cuts, _log.Append);
        _log.CommitOnceSynced(Math.Min(call.Committed, call.Previous.Index + call.Cuts.Length));
        return true;
    }

    private void Stand()
    {
        _log.SetTerm(_log.Term + 1, group.Self);
        Wait();
        Canvass(RaftVerb.Vote, () =>
        {
            (_leadTerm, _heardAt) = (_log.Term, _now);
            _log.Append(new LoggedCut(new CutId(_log.Last.Index + 1, _log.Term), Cut.Empty));
            _followers = [.. group.Others.Select(id => new Follower(id) { Next = _log.Last.Index })];
        });
    }

    private void Canvass(RaftVerb verb, Action won)
    {
        bool hasWon = false;
        foreach (ulong other in group.Others)
        {
            Call(other, new RaftCall(verb, _log.Term, _log.Last, 0, []), Timeout, answer =>
            {
                if (answer?.Result != RaftResult.Granted || hasWon || _hasResigned)
                    return;
                hasWon = true;
                won();
            });
        }
    }

    private void Send(Follower follower)
    {
        long previous = Math.Max(follower.Next - 1, _log.Base.Index);
        LoggedCut[] cuts =
            [.. Enumerable.Range(1, (int)Math.Min(RaftCall.MaxCuts, _log.Last.Index - previous)).Select(it => _log[previous + it])];
        (follower.IsBusy, follower.DueAt) = (true, _now + (0.3 * Timeout));
        var append = new RaftCall(RaftVerb.Append, _log.Term, _log.IdAt(previous), _log.Committed.Index, cuts);
        Call(follower.Id, append, group.AppendTimeout, answer =>
        {
            (follower.IsBusy, follower.IsInStep) = (false, answer?.Result == RaftResult.Granted);
            follower.HasFailed = answer is null;
            if (answer is null)
                return;

            _heardAt = _now;
            follower.Next = 1 + (follower.IsInStep ? previous + cuts.Length : Math.Min(answer.Committed, _log.Last.Index));
            if (follower.IsInStep && cuts is [.., var last] && last.Id.Term == _log.Term)
                _log.CommitOnceSynced(last.Id.Index);
        });
    }

    private void Call(ulong to, RaftCall call, TimeSpan timeout, Action<RaftAnswer?> done) => group.Call(to, call, timeout, answer =>
    {
        if (_isDisposed || _log.Epoch != _epoch)
            return;
        if (answer?.Term > _log.Term)
            _log.SetTerm(answer.Term, vote: 0);
        if (call.Term == _log.Term)
            done(answer);
    });

    private sealed class Follower(ulong id)
    {
        public ulong Id => id;

        public long Next { get; set; }

        public bool IsBusy { get; set; }

        /// <summary>Whether the last call to it went unanswered. As in DotNext, a leader steps down when both did.</summary>
        public bool HasFailed { get; set; }

        public bool IsInStep { get; set; }

        public Instant DueAt { get; set; } = Instant.LongAgo;
    }
}
