using System.Globalization;
using System.Text.RegularExpressions;

namespace HarakaMQ.Cli.Settings;

/// <summary>
/// Converts a setting's text. The configuration binder is not used, since it refuses <c>30d</c> and <c>1e9</c>, reads a bare <c>30</c>
/// as days, and cannot name the file in its errors.
/// </summary>
internal static partial class SettingValues
{
    public static bool ToBoolean(this Setting setting) =>
        bool.TryParse(setting.Text, out bool value) ? value : throw setting.BadValue("true or false");

    public static long ToByteCount(this Setting setting) =>
        decimal.TryParse(setting.Text, NumberStyles.Float, CultureInfo.InvariantCulture, out decimal number)
        && decimal.IsInteger(number) && Math.Abs(number) <= long.MaxValue
            ? (long)number
            : throw setting.BadValue("a whole number of bytes, as in 10737418240");

    /// <summary>Takes a number with a unit, or <c>[d.]hh:mm:ss</c>. A bare number could mean days as well as seconds.</summary>
    public static TimeSpan ToDuration(this Setting setting, string examples)
    {
        string text = setting.Text;
        if (NumberAndUnit().Match(text.ToLowerInvariant()) is { Success: true, Groups: var parts })
        {
            long unitMs = parts[2].Value switch { "d" => 86_400_000, "h" => 3_600_000, "m" => 60_000, "s" => 1000, _ => 1 };
            return TimeSpan.FromMilliseconds(long.Parse(parts[1].Value, CultureInfo.InvariantCulture) * unitMs);
        }

        bool hasSeconds = text.AsSpan().Count(':') == 2;
        return hasSeconds && TimeSpan.TryParseExact(text, "c", null, out TimeSpan span)
            ? span
            : throw setting.BadValue($"a time with its unit, as in {examples}");
    }

    public static string ToPath(this Setting setting, string expected)
    {
        if (setting.Text == "")
            throw setting.BadValue(expected);

        // "C:\temp\new" is valid JSON, with a tab and a line feed in it.
        return setting.Value!.TrimEnd().Any(char.IsControl)
            ? throw setting.BadValue($"{expected} without control characters. {SettingsJson.BackslashAdvice}")
            : Path.Combine(setting.BaseDirectory, setting.Text);
    }

    [GeneratedRegex("^([0-9]{1,7}) *([dhms]|ms)$")]
    private static partial Regex NumberAndUnit();
}
