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
    private const long StepMicroseconds = 100_000;

    // How far two members' dates and clocks may differ before a date counts as having gone back.
    private const long ToleranceMicroseconds = 1_000_000;

    private readonly long _start = start;
    private long? _shift;
    private bool _isAnchored = isAnchored;

    /// <summary>No stamp is below this, however the clock is set.</summary>
    public long LastStamp { get; set; }

    /// <summary>
    /// Names the clock that this one goes by: a master's by its term, and its own by its start, negated. Only within one timebase is a
    /// difference of log times a time that has really passed.
    /// </summary>
    public long Timebase { get; set; } = -1 - start;

    /// <summary>How often it has been set by more than noise.</summary>
    public int Steps { get; private set; }

    public long TimeAt(Instant now) => now.Microseconds + (_shift ??= _start - now.Microseconds);

    /// <summary>In milliseconds.</summary>
    public long DateAt(Instant now) => Math.Max(1, (dateShift is null ? TimeAt(now) : now.Microseconds + dateShift()) / 1000);

    /// <summary>
    /// When a message with a deadline is stale. Log time stands still while brokers are down, so for a message of another timebase
    /// the date counts too. If that has gone back, its age is unknown, and it is stale.
    /// </summary>
    public long Correct(long deadline, in LogRecord record, Instant now)
    {
        if (record.Timebase == Timebase)
            return deadline;

        long lost = (1000 * (DateAt(now) - record.Date)) - (TimeAt(now) - record.Stamp);
        return lost < -ToleranceMicroseconds ? 1 : Math.Max(1, deadline - Math.Max(0, lost));
    }

    public long Stamp(Instant now) => LastStamp = Math.Max(LastStamp, TimeAt(now));

    public void Set(Instant now, long time)
    {
        Steps += Math.Abs(TimeAt(now) - time) > StepMicroseconds ? 1 : 0;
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
