using DotNext.Net.Cluster.Consensus.Raft;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Primitives;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>
/// DotNext's Raft behind our interface. It has threads and timers of its own, so each call into it leaves the broker's thread, and
/// each call out of it comes back through the <see cref="DotNextGate"/>.
/// </summary>
internal sealed class DotNextEngine : IRaftEngine
{
    private readonly RaftGroup _group;
    private readonly DotNextGate _gate;
    private readonly ILogger _logger;
    private readonly DotNextBallot _ballot;
    private readonly DotNextLog _log;
    private readonly DotNextCluster _cluster;
    private readonly Task _started;
    private bool _hasResigned;

    public DotNextEngine(RaftGroup group, DotNextGate gate, ILogger logger)
    {
        _group = group;
        _gate = gate;
        _logger = logger;
        _ballot = new DotNextBallot(group, gate);
        _log = DotNextLog.Create(group, gate, _ballot);
        _cluster = new DotNextCluster(group.ElectionTimeout) { AuditTrail = _log };
        _cluster.LeaderChanged += (_, _) => gate.Change(() => { });
        DotNextMember[] members =
            [.. group.Others.Append(group.Self).Select(id => new DotNextMember(id, id != group.Self, _ballot))];
        _started = Task.Run(() => _cluster.StartAsync(members));
    }

    public bool IsLeader => _log.WonTerm == _group.Log.Term && _cluster.Leader is { IsRemote: false };

    public bool HasFailed { get; private set; }

    public Instant NextDeadline => Instant.Never;

    // After an internal error DotNext goes to standby or stops for good, and reports that only to its logger.
    public void Advance(Instant now)
    {
        if (HasFailed || !_started.IsCompleted)
            return;

        Exception? error = _started.Exception ?? _cluster.FindFailure();
        HasFailed = error is not null || (_cluster.Standby && !_hasResigned);
        if (HasFailed)
            _logger.LogEngineFailed(error);
    }

    public void Replicate(Instant now) => Run(() => _cluster.ForceReplicationAsync().AsTask());

    public void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> answer)
    {
        CutLog log = _group.Log;
        if (_ballot.IsCanvassing)
        {
            // Two candidates must not wait for each other.
            if (call.Term < log.Term || (call.Term == log.Term && call.Verb != RaftVerb.Append))
            {
                answer(new RaftAnswer(RaftResult.Refused, log.Term, log.Committed.Index));
                return;
            }

            _ballot.StopWaiting(RaftVerb.Vote);
        }

        RaftCall trimmed = call.Verb == RaftVerb.Append && call.Previous.Index < log.Base.Index
            ? call with { Previous = log.Base, Cuts = [.. call.Cuts.Where(cut => cut.Id.Index > log.Base.Index)] }
            : call;
        Run(async () =>
        {
            RaftResult result = await _cluster.AnswerAsync(DotNextMember.IdOf(from), trimmed).ConfigureAwait(false);
            _gate.Change(() => answer(new RaftAnswer(result, log.Term, log.Committed.Index)));
        });
    }

    public void Resign()
    {
        _hasResigned = true;
        Run(() => _cluster.EnableStandbyModeAsync().AsTask());
    }

    public void Dispose()
    {
        _gate.Close();
        Run(() => _cluster.DisposeAsync().AsTask());
    }

    // Calls into DotNext throw when it has lost leadership or is stopping. That is harmless: Raft retries lost calls.
    private void Run(Func<Task> work) => _ = Task.Run(async () =>
    {
        await _started.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        try
        {
            await work().ConfigureAwait(false);
        }
        catch (Exception error) when (error is NotLeaderException or OperationCanceledException or ObjectDisposedException)
        {
        }
        catch (Exception error)
        {
            _gate.Change(() =>
            {
                _logger.LogEngineFailed(error);
                HasFailed = true;
            });
        }
    });
}
