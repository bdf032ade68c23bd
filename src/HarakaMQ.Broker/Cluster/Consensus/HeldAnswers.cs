using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster.Consensus;

/// <summary>
/// Holds a voter's answers until its log is synced. A leader or a candidate that waits for one sends nothing meanwhile, so its silence is
/// then no reason for an election.
/// </summary>
internal sealed class HeldAnswers(CutLog log, TimeSpan electionTimeout)
{
    private readonly Queue<(long Written, RaftAnswer Answer, Action<RaftAnswer> Send)> _unsynced = new();

    // The ticket of the last answer that a leader or a candidate waits for, and since when one has been waiting.
    private long _awaited;
    private Instant _awaitedSince;
    private Instant _excusedUntil = Instant.LongAgo;
    private Instant _now;

    /// <summary>Whether this voter must neither grant nor ask for a pre-vote, as of the last <see cref="Advance"/>.</summary>
    public bool ExcusesSilence => _awaited != 0 || _now < _excusedUntil;

    public void Add(RaftCall call, RaftAnswer answer, Action<RaftAnswer> send)
    {
        bool isAwaited = call.Verb == RaftVerb.Append
            ? call.Term == log.Term
            : call.Verb == RaftVerb.Vote && answer.Result == RaftResult.Granted;
        if (isAwaited && !log.IsSynced(log.Written))
        {
            _awaitedSince = _awaited == 0 ? _now : _awaitedSince;
            _awaited = log.Written;
        }

        _unsynced.Enqueue((log.Written, answer, send));
        SendSynced();
    }

    public void Advance(Instant now)
    {
        _now = now;

        // The next call takes a heartbeat to come. After a long wait the election timer has run out already, so it gets its whole time.
        if (_awaited != 0)
            _excusedUntil = now + Durations.Min(electionTimeout, (electionTimeout / 2) + (now - _awaitedSince));
        if (log.IsSynced(_awaited))
            _awaited = 0;
        SendSynced();
    }

    private void SendSynced()
    {
        while (_unsynced.TryPeek(out var held) && log.IsSynced(held.Written))
            _unsynced.Dequeue().Send(held.Answer);
    }
}
