using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// Log time, in microseconds: monotonic time plus a shift. It goes on from the last committed time, so neither a jump of the date
/// nor downtime moves it. In a cluster, followers set it by their master's.
/// </summary>
/// <param name="start">The time at the first reading.</param>
/// <param name="isAnchored">Whether that comes from the log. Otherwise it is only this machine's date.</param>
internal sealed class LogClock(long start, bool isAnchored)
{
    private long? _shift;
    private bool _isAnchored = isAnchored;

    /// <summary>No stamp is below this, however the clock is set.</summary>
    public long LastStamp { get; set; }

    public long TimeAt(Instant now) => now.Microseconds + (_shift ??= start - now.Microseconds);

    public long Stamp(Instant now) => LastStamp = Math.Max(LastStamp, TimeAt(now));

    public void Set(Instant now, long time)
    {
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
