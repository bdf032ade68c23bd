using System.Globalization;
using HarakaMQ.Storage.Folders;

namespace HarakaMQ.Cli.Settings;

/// <summary>
/// Converts a setting's text. The configuration binder is not used, since it refuses <c>30d</c> and <c>1e9</c>, reads a bare <c>30</c>
/// as days, and cannot name the file in its errors.
/// </summary>
internal static class SettingValues
{
    public static bool ToBoolean(this Setting setting) =>
        bool.TryParse(setting.Text, out bool value) ? value : throw setting.BadValue("true or false");

    public static int ToCount(this Setting setting) =>
        int.TryParse(setting.Text, NumberStyles.None, CultureInfo.InvariantCulture, out int count) ? count
        : throw setting.BadValue("a whole number, in digits alone");

    public static long ToByteCount(this Setting setting) =>
        Quantities.ParseSize(setting.Text) ?? throw setting.BadValue(Quantities.SizeExamples);

    /// <summary>A bare number is refused, since it could mean days as well as seconds.</summary>
    public static TimeSpan ToDuration(this Setting setting, string examples) =>
        Quantities.ParseDuration(setting.Text) ?? throw setting.BadValue($"a time with its unit, as in {examples}");

    /// <summary>A list, or one value by itself.</summary>
    public static List<string> ToTexts(this Setting setting) => setting.Value is not null
        ? [setting.Text]
        : [.. setting.Section.GetChildren().Select((entry, index) => entry.Key == $"{index}"
            ? (setting with { Key = $"{setting.Key}[{index}]", Section = entry }).Text
            : throw setting.Error("must be a list"))];

    public static string ToPath(this Setting setting, string expected)
    {
        if (setting.Text == "")
            throw setting.BadValue(expected);

        // "C:\temp\new" is valid JSON, with a tab and a line feed in it.
        return setting.Value!.TrimEnd().Any(char.IsControl)
            ? throw setting.BadValue($"{expected} without control characters. {SettingsJson.BackslashAdvice}")
            : HomePath.Resolve(setting.Text, setting.BaseDirectory);
    }
}
