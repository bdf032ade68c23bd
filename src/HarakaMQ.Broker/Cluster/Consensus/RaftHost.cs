using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster.Consensus;

/// <summary>
/// Runs a Raft engine for as long as this broker is a voter of the latest epoch. No vote and no acknowledgement leaves here before the log
/// is synced, whatever that engine does.
/// </summary>
internal sealed class RaftHost(CutLog log, LocalNode local, Peers peers, ClusterOptions options, Func<RaftGroup, IRaftEngine> start)
    : IDisposable
{
    private readonly RaftCalls _calls = new(log, peers, options);
    private readonly HeldAnswers _answers = new(log, options.ElectionTimeout);
    private IRaftEngine? _engine;
    private int _epoch;
    private bool _hasResigned;
    private bool _standsBack;
    private bool _needsNewEngine;

    /// <summary>While set, this broker answers as a replica would, and so its log does not grow.</summary>
    public bool IsSuspended { get; set; }

    public bool IsActiveVoter => _engine is not null && _epoch == log.Epoch;

    public bool IsLeader => IsActiveVoter && !_hasResigned && !_standsBack && _engine!.IsLeader;

    public Instant NextDeadline => Instant.Min(_calls.NextDeadline, _engine?.NextDeadline ?? Instant.Never);

    public void Advance(Instant now)
    {
        _calls.ReadAnswers();
        log.CommitIfSynced();

        // A configuration names the cut that made it, so it is a commit notice that survives a power failure.
        log.Learn(local.ClusterConfig?.Cut ?? default);
        local.Consider(log.ClusterConfig);
        StartOrStopEngine();
        _answers.Advance(now);
        _engine?.Advance(now);
    }

    public void SendCalls(Instant now) => _calls.Send(now);

    public void Propose(Instant now, Cut cut)
    {
        log.Append(new LoggedCut(new CutId(log.Last.Index + 1, log.Term), cut));
        _engine!.Replicate(now);
    }

    public void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> send)
    {
        bool isFromVoter = IsActiveVoter && CutLog.EpochOf(call.Term) == _epoch && local.ClusterConfig!.Find(from)?.IsVoter == true;
        if (!isFromVoter || !Enum.IsDefined(call.Verb))
        {
            send(new RaftAnswer(RaftResult.Unavailable));
            return;
        }

        if (call.Verb == RaftVerb.PreVote && _answers.ExcusesSilence)
        {
            send(new RaftAnswer(RaftResult.Refused, log.Term, log.Committed.Index));
            return;
        }

        _engine!.HandleCall(now, from, call, answer =>
        {
            bool endedEpoch = log.Epoch != CutLog.EpochOf(call.Term);

            // A refusal promises nothing. A new leader's first append is always refused, and DotNext then waits for every follower.
            if (call.Verb == RaftVerb.Append && answer.Result == RaftResult.Refused && !endedEpoch)
            {
                send(answer);
                return;
            }

            _answers.Add(call, endedEpoch ? new RaftAnswer(RaftResult.Unavailable) : answer, send);
        });
    }

    public void Resign()
    {
        _hasResigned = true;
        _engine?.Resign();
    }

    /// <summary>As <see cref="Resign"/>, until <see cref="StandAgain"/>.</summary>
    public void StandBack()
    {
        if (!_standsBack)
            _engine?.Resign();
        _standsBack = true;
    }

    /// <summary>An engine resigns for good, so a new one takes its place.</summary>
    public void StandAgain()
    {
        _needsNewEngine |= _standsBack;
        _standsBack = false;
    }

    public void Dispose() => _engine?.Dispose();

    private void StartOrStopEngine()
    {
        bool isVoter = local.Self?.IsVoter == true && local.ClusterConfig!.Epoch == log.Epoch && !IsSuspended;
        if (_engine is not null && (!isVoter || !IsActiveVoter || _engine.HasFailed || _needsNewEngine))
        {
            _engine.Dispose();
            _engine = null;
            _calls.FailAll();
        }

        _needsNewEngine = false;
        if (_engine is not null || !isVoter)
            return;

        ulong self = local.NodeInfo.Id;
        ulong[] others = [.. local.ClusterConfig!.Members.Where(it => it.IsVoter && it.Id != self).Select(it => it.Id)];
        _epoch = log.Epoch;
        _engine = start(new RaftGroup(self, others, log, Call, options.ElectionTimeout));
        if (_hasResigned || _standsBack)
            _engine.Resign();
    }

    private void Call(ulong to, RaftCall call, TimeSpan timeout, Action<RaftAnswer?> done)
    {
        if (call.Verb == RaftVerb.PreVote && _answers.ExcusesSilence)
            _calls.AddFailed(call, done);
        else
            _calls.Add(to, call, timeout, done);
    }
}
