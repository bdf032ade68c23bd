using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster.Consensus;

/// <summary>
/// Runs an engine for as long as this broker is a voter of the latest epoch. No vote and no acknowledgement leaves here before the
/// log is synced, whatever the engine does.
/// </summary>
internal sealed class RaftHost(CutLog log, Registrar registrar, Peers peers, ClusterOptions options, Func<Electorate, IRaftEngine> start)
    : IDisposable
{
    private readonly RaftCalls _calls = new(log, peers);
    private readonly Queue<(long Written, RaftAnswer Answer, Action<RaftAnswer> Send)> _unsynced = new();
    private IRaftEngine? _engine;
    private int _epoch;
    private bool _hasResigned;

    public bool IsSeated => _engine is not null && _epoch == log.Epoch;

    public bool IsLeader => IsSeated && !_hasResigned && _engine!.IsLeader;

    public Instant NextDeadline => Instant.Min(_calls.NextDeadline, _engine?.NextDeadline ?? Instant.Never);

    public void Advance(Instant now)
    {
        _calls.ReadAnswers();
        log.CommitIfSynced();

        // A roster names the cut that made it, so it is a commit notice that outlasts a power cut.
        log.Learn(registrar.ClusterConfig?.Cut ?? default);
        registrar.Consider(log.ClusterConfig);
        TakeOrLeaveSeat();
        _engine?.Advance(now);
        SendSyncedAnswers();
    }

    public void SendCalls(Instant now) => _calls.Send(now);

    public void Propose(Instant now, Cut cut)
    {
        log.Append(new LoggedCut(new CutId(log.Last.Index + 1, log.Term), cut));
        _engine!.Replicate(now);
    }

    public void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> send)
    {
        if (!IsSeated || CutLog.EpochOf(call.Term) != _epoch || registrar.ClusterConfig!.Find(from)?.IsVoter != true || !Enum.IsDefined(call.Verb))
        {
            send(new RaftAnswer(RaftResult.Unavailable));
            return;
        }

        _engine!.HandleCall(now, from, call, answer =>
        {
            bool endedEpoch = log.Epoch != CutLog.EpochOf(call.Term);
            _unsynced.Enqueue((log.Written, endedEpoch ? new RaftAnswer(RaftResult.Unavailable) : answer, send));
            SendSyncedAnswers();
        });
    }

    public void Resign()
    {
        _hasResigned = true;
        _engine?.Resign();
    }

    public void Dispose() => _engine?.Dispose();

    private void TakeOrLeaveSeat()
    {
        bool isVoter = registrar.Self?.IsVoter == true && registrar.ClusterConfig!.Epoch == log.Epoch;
        if (_engine is not null && (!isVoter || !IsSeated || _engine.HasFailed))
        {
            _engine.Dispose();
            _engine = null;
            _calls.FailAll();
        }

        if (_engine is not null || !isVoter)
            return;

        ulong self = registrar.NodeInfo.Id;
        ulong[] others = [.. registrar.ClusterConfig!.Members.Where(member => member.IsVoter && member.Id != self).Select(member => member.Id)];
        (_epoch, _engine) = (log.Epoch, start(new Electorate(self, others, log, _calls.Add, options.ElectionTimeout)));
        if (_hasResigned)
            _engine.Resign();
    }

    private void SendSyncedAnswers()
    {
        while (_unsynced.TryPeek(out var held) && log.IsSynced(held.Written))
            _unsynced.Dequeue().Send(held.Answer);
    }
}
