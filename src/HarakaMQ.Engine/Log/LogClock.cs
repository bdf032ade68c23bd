using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// Log time, in microseconds: monotonic time plus a shift. It goes on from the last committed time, so neither a jump of the date
/// nor downtime moves it. In a cluster, followers set it by their master's.
/// </summary>
/// <param name="start">The time at the first reading.</param>
/// <param name="isAnchored">Whether that comes from the log. Otherwise it is only this machine's date.</param>
/// <param name="dateShift">Gives the date less the monotonic time, in microseconds.</param>
internal sealed class LogClock(long start, bool isAnchored, Func<long>? dateShift = null)
{
    // Smaller corrections are the noise of following a master.
    private const long SetBackMicroseconds = 100_000;

    // How far two members' dates and clocks may differ before a date counts as having gone back.
    private const long ToleranceMicroseconds = 1_000_000;

    private readonly long _start = start;
    private long _brokenAt = start;
    private long? _shift;
    private bool _isAnchored = isAnchored;

    /// <summary>No stamp is below this, however the clock is set.</summary>
    public long LastStamp { get; set; }

    public long TimeAt(Instant now) => now.Microseconds + (_shift ??= _start - now.Microseconds);

    /// <summary>In milliseconds.</summary>
    public long DateAt(Instant now) => Math.Max(1, (dateShift is null ? TimeAt(now) : now.Microseconds + dateShift()) / 1000);

    /// <summary>
    /// When a message with a deadline is stale. Log time stands still while brokers are down, so for a message from before this clock
    /// was started or set back, the date counts too. If that has gone back, its age is unknown, and it is stale.
    /// </summary>
    public long Correct(long deadline, in LogRecord record, Instant now)
    {
        if (record.Stamp > _brokenAt)
            return deadline;

        long lost = (1000 * (DateAt(now) - record.Date)) - (TimeAt(now) - record.Stamp);
        return lost < -ToleranceMicroseconds ? 1 : Math.Max(1, deadline - Math.Max(0, lost));
    }

    /// <summary>Call until this member is first in step with its cluster, whose clock may have stood still.</summary>
    public void NoteOutOfStep(Instant now) => _brokenAt = Math.Max(_brokenAt, TimeAt(now));

    /// <summary>For a record that was logged before this start, and has yet to be committed.</summary>
    public void NoteTentative(long stamp) => _brokenAt = Math.Max(_brokenAt, LastStamp = stamp);

    public long Stamp(Instant now) => LastStamp = Math.Max(LastStamp, TimeAt(now));

    public void Set(Instant now, long time)
    {
        if (!_isAnchored)
            _brokenAt = time;
        else if (TimeAt(now) - time > SetBackMicroseconds)
            _brokenAt = Math.Max(_brokenAt, TimeAt(now));
        _shift = time - now.Microseconds;
        _isAnchored = true;
    }

    /// <summary>Keeps the clock from lagging a committed time, and from leading it by a date that the cluster never had.</summary>
    public void CatchUpWith(Instant now, long committed)
    {
        if (committed > 0 && (!_isAnchored || TimeAt(now) < committed))
            Set(now, committed);
    }
}
