using System.Globalization;
using System.Text.RegularExpressions;

namespace HarakaMQ.Cli.Settings;

/// <summary>Sizes and times as people type them, for flags, settings and variables alike. Null is what cannot be read.</summary>
internal static partial class Quantities
{
    public const string SizeExamples = "a size, as in 10GB (by 1,000s), 10GiB (by 1,024s) or a number of bytes";

    /// <summary><c>MB</c> counts in thousands, and <c>Mi</c> or <c>MiB</c> in 1,024s. <c>M</c> could be either, and is refused.</summary>
    public static long? ParseSize(string text)
    {
        if (Size().Match(text.Trim()) is not { Success: true, Groups: var parts } || ParseNumber(parts["number"].Value) is not { } bytes)
            return null;

        int powers = parts["prefix"].Success ? 1 + "kmgt".IndexOf(parts["prefix"].Value, StringComparison.OrdinalIgnoreCase) : 0;
        if (powers == 0 && !decimal.IsInteger(bytes))
            return null;

        decimal unit = (decimal)Math.Pow(parts["binary"].Success ? 1024 : 1000, powers);
        return bytes <= long.MaxValue / unit ? (long)(bytes * unit) : null;
    }

    /// <summary>Takes <c>1.5h</c>, <c>30 days</c>, <c>1h 30m</c> or <c>[d.]hh:mm:ss</c>.</summary>
    /// <param name="text">What was typed.</param>
    /// <param name="bareUnit">What a number without a unit counts, where that is not in doubt.</param>
    public static TimeSpan? ParseDuration(string text, string? bareUnit = null)
    {
        text = text.Trim().ToLowerInvariant();
        if (text.AsSpan().Count(':') == 2)
            return TimeSpan.TryParseExact(text, "c", null, out TimeSpan span) && span >= TimeSpan.Zero ? span : null;
        if (Duration().Match(text.Any(char.IsLetter) ? text : text + bareUnit) is not { Success: true, Groups: var parts })
            return null;

        decimal? ticks = 0;
        foreach ((Capture number, Capture unit) in parts["number"].Captures.Zip(parts["unit"].Captures))
            ticks += ParseNumber(number.Value) is { } count and < 1e15m ? count * TicksIn(unit.Value) : null;
        return ticks <= long.MaxValue ? TimeSpan.FromTicks((long)ticks) : null;
    }

    private static decimal? ParseNumber(string text) =>
        decimal.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out decimal number) ? number : null;

    private static long? TicksIn(string unit) => unit switch
    {
        "ms" or "msec" or "millisecond" or "milliseconds" => TimeSpan.TicksPerMillisecond,
        "s" or "sec" or "secs" or "second" or "seconds" => TimeSpan.TicksPerSecond,
        "m" or "min" or "mins" or "minute" or "minutes" => TimeSpan.TicksPerMinute,
        "h" or "hr" or "hrs" or "hour" or "hours" => TimeSpan.TicksPerHour,
        "d" or "day" or "days" => TimeSpan.TicksPerDay,
        "w" or "week" or "weeks" => 7 * TimeSpan.TicksPerDay,
        _ => null,
    };

    [GeneratedRegex(@"^(?<number>\+?[0-9.]+(e[+-]?[0-9]+)?)\s*((?<prefix>[kmgt])((?<binary>i)b?|b)|b|bytes?)?\z", RegexOptions.IgnoreCase)]
    private static partial Regex Size();

    [GeneratedRegex(@"^((?<number>[0-9.]+)\s*(?<unit>[a-z]+)\s*){1,6}\z")]
    private static partial Regex Duration();
}
