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
    private readonly RaftGroup _electorate;
    private readonly DotNextGate _gate;
    private readonly ILogger _logger;
    private readonly DotNextLog _log;
    private readonly DotNextCluster _node;
    private readonly Task _started;
    private bool _hasResigned;

    public DotNextEngine(RaftGroup electorate, DotNextGate gate, ILogger logger)
    {
        (_electorate, _gate, _logger) = (electorate, gate, logger);
        _log = DotNextLog.Create(electorate, gate);
        _node = new DotNextCluster(electorate.ElectionTimeout) { AuditTrail = _log };
        _node.LeaderChanged += (_, _) => gate.Change(() => { });
        var ballot = new DotNextBallot(electorate, gate);
        DotNextMember[] members =
            [.. electorate.Others.Append(electorate.Self).Select(id => new DotNextMember(id, id != electorate.Self, ballot))];
        _started = Task.Run(() => _node.StartAsync(members));
    }

    public bool IsLeader => _log.WonTerm == _electorate.Log.Term && _node.Leader is { IsRemote: false };

    public bool HasFailed { get; private set; }

    public Instant NextDeadline => Instant.Never;

    // After an error of its own DotNext stands by or plays dead for good, and tells only its logger.
    public void Advance(Instant now)
    {
        if (HasFailed || !_started.IsCompleted)
            return;

        Exception? error = _started.Exception ?? _node.FindFailure();
        HasFailed = error is not null || (_node.Standby && !_hasResigned);
        if (HasFailed)
            _logger.LogEngineFailed(error);
    }

    public void Replicate(Instant now) => Run(() => _node.ForceReplicationAsync().AsTask());

    public void HandleCall(Instant now, ulong from, RaftCall call, Action<RaftAnswer> answer)
    {
        CutLog log = _electorate.Log;
        RaftCall trimmed = call.Verb == RaftVerb.Append && call.Previous.Index < log.Base.Index
            ? call with { Previous = log.Base, Cuts = [.. call.Cuts.Where(cut => cut.Id.Index > log.Base.Index)] }
            : call;
        Run(async () =>
        {
            RaftResult result = await _node.AnswerAsync(DotNextMember.IdOf(from), trimmed).ConfigureAwait(false);
            _gate.Change(() => answer(new RaftAnswer(result, log.Term, log.Committed.Index)));
        });
    }

    public void Resign()
    {
        _hasResigned = true;
        Run(() => _node.EnableStandbyModeAsync().AsTask());
    }

    public void Dispose()
    {
        _gate.Close();
        Run(() => _node.DisposeAsync().AsTask());
    }

    // These fail when the engine has lost its lead or is stopping. Raft makes up for a lost call by itself.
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
