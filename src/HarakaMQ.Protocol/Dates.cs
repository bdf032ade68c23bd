namespace HarakaMQ.Protocol;

internal static class Dates
{
    /// <summary>A date from another machine, whose clock may say anything.</summary>
    public static DateTimeOffset FromMilliseconds(long sinceEpoch) =>
        DateTimeOffset.FromUnixTimeMilliseconds(Math.Clamp(sinceEpoch, 0, DateTimeOffset.MaxValue.ToUnixTimeMilliseconds()));

    public static string Show(TimeSpan time) => time switch
    {
        { TotalDays: >= 2 } => FormattableString.Invariant($"{time.TotalDays:0.##} days"),
        { TotalHours: >= 2 } => FormattableString.Invariant($"{time.TotalHours:0.##} hours"),
        { TotalMinutes: >= 2 } => FormattableString.Invariant($"{time.TotalMinutes:0.##} minutes"),
        _ => FormattableString.Invariant($"{time.TotalSeconds:0.###} s"),
    };
}
