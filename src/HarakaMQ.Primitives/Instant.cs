namespace HarakaMQ.Primitives;

/// <summary>A point on a monotonic clock, which a change of the date does not move.</summary>
internal readonly record struct Instant(long Ticks) : IComparable<Instant>
{
    /// <summary>Later than any deadline, with room to add to it.</summary>
    public static readonly Instant Never = new(long.MaxValue / 4);

    /// <summary>Earlier than any event, with room to subtract it.</summary>
    public static readonly Instant LongAgo = new(long.MinValue / 4);

    public long Microseconds => Ticks / TimeSpan.TicksPerMicrosecond;

    public static Instant operator +(Instant instant, TimeSpan span) => new(instant.Ticks + span.Ticks);

    public static TimeSpan operator -(Instant left, Instant right) => new(left.Ticks - right.Ticks);

    public static bool operator <(Instant left, Instant right) => left.Ticks < right.Ticks;

    public static bool operator >(Instant left, Instant right) => left.Ticks > right.Ticks;

    public static bool operator <=(Instant left, Instant right) => left.Ticks <= right.Ticks;

    public static bool operator >=(Instant left, Instant right) => left.Ticks >= right.Ticks;

    public static Instant Min(Instant left, Instant right) => left < right ? left : right;

    public static Instant Max(Instant left, Instant right) => left > right ? left : right;

    public int CompareTo(Instant other) => Ticks.CompareTo(other.Ticks);
}

internal static class Durations
{
    public static TimeSpan Min(TimeSpan left, TimeSpan right) => left < right ? left : right;

    public static TimeSpan Max(TimeSpan left, TimeSpan right) => left > right ? left : right;
}
