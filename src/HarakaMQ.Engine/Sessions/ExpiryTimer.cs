using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Moves log time on when a message is due to expire and no other record does. One timer serves all queues.</summary>
internal sealed class ExpiryTimer(Journal journal, Checkpointer checkpointer, Ingress ingress, IQuorum quorum)
{
    // Each tick costs a sync, so expiries that lie close together share one.
    private static readonly TimeSpan MinInterval = TimeSpan.FromMilliseconds(20);

    private Instant _tickedAt = Instant.LongAgo;
    private long _lastAppended;

    public Instant Deadline { get; private set; } = Instant.Never;

    public void Advance(Instant now)
    {
        Deadline = Instant.Never;
        long? freesDiskAt = checkpointer.NextExpiry >= journal.State.Time ? checkpointer.NextExpiry : null;
        long expiry = Math.Min(journal.State.NextExpiry ?? long.MaxValue, freesDiskAt ?? long.MaxValue);
        if (expiry == long.MaxValue || _lastAppended >= journal.Applied || !quorum.IsMaster)
            return;

        // The record that is being applied expires it.
        if (expiry < journal.State.Time && !journal.IsAtRest)
            return;

        Instant due = Instant.Max(
            now + TimeSpan.FromTicks((expiry + 1 - journal.Clock.TimeAt(now)) * TimeSpan.TicksPerMicrosecond), _tickedAt + MinInterval);
        if (now < due)
        {
            Deadline = due;
            return;
        }

        Tick(now);
    }

    public void Tick(Instant now)
    {
        _lastAppended = ingress.Append(now, new LogRecord { Kind = RecordKind.Tick, Client = "" });
        _tickedAt = now;
    }
}
