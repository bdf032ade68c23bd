using System.Collections;
using System.Globalization;
using System.Text.RegularExpressions;
using HarakaMQ.Broker;
using HarakaMQ.Cli.Commands;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Settings;

/// <summary>Sets the broker's settings from text, wherever the text came from. A later value replaces an earlier one.</summary>
internal sealed partial class SettingsBuilder
{
    public const string DefaultHttp = "127.0.0.1:11180";

    private const string EnvironmentPrefix = "HARAKA_";

    private static readonly string[] Keys =
        ["Name", "Listen", "DataDirectory", "SecretFile", "AllowAnonymous", "MaxDiskBytes", "ClientValidity", "Http", "Cluster"];

    public BrokerSettings Settings { get; } = new() { DefaultHttp = DefaultHttp };

    /// <summary>The key's own spelling.</summary>
    /// <exception cref="BrokerSettingsException">There is no such key.</exception>
    public static string Recognise(string key, string source) =>
        Find(Keys, key)
        ?? throw new BrokerSettingsException(
            $"Unknown setting '{Names.Show(key)}' in {source}. The settings are {string.Join(", ", Keys)}.");

    /// <param name="key">In any letter case.</param>
    /// <param name="value">The text.</param>
    /// <param name="source">Where it stands, for error messages.</param>
    /// <param name="relativeTo">The folder that a relative path starts from, if not the current one.</param>
    public void Set(string key, string value, string source, string relativeTo = "")
    {
        string text = value.Trim();
        switch (key = Recognise(key, source))
        {
            case "Name":
                Settings.Name = text;
                break;
            case "Listen":
                Settings.Listen = text;
                break;
            case "DataDirectory":
                Settings.DataDirectory = PathOf("a folder");
                break;
            case "SecretFile":
                Settings.SecretFile = PathOf("a file");
                break;
            case "AllowAnonymous":
                Settings.AllowAnonymous = bool.TryParse(text, out bool allowed) ? allowed : throw Bad("true or false");
                break;
            case "MaxDiskBytes":
                Settings.MaxDiskBytes = ParseWholeNumber(text) ?? throw Bad("a whole number of bytes, as in 10737418240");
                break;
            case "ClientValidity":
                Settings.ClientValidity = ParseDuration(text) ?? throw Bad("a time with its unit, as in 30d, 12h, 5m or 90s");
                break;
            case "Cluster":
                Settings.Cluster =
                    ClusterSection.Read(SettingsFile.TryParse(text) ?? throw Bad("one JSON object, as in a settings file"), source);
                break;
            case "Http":
                Settings.Http = text;
                break;
        }

        // "C:\temp\new" is good JSON, with a tab and a line feed in it.
        string PathOf(string what) => text == "" ? throw Bad(what)
            : value.TrimEnd().Any(char.IsControl)
                ? throw Bad($"{what} without control characters. {SettingsFile.BackslashAdvice.TrimEnd('.')}")
            : Path.Combine(relativeTo, text);

        BrokerSettingsException Bad(string expected) =>
            new($"The setting {key} in {source} is '{Names.Show(value)}' and must be {expected}.");
    }

    /// <summary>Other programs set such variables too, so one that is unknown is reported and passed over.</summary>
    public void ApplyEnvironment(IDictionary variables, Action<string> warn)
    {
        foreach (string name in variables.Keys.Cast<string>().Order(StringComparer.Ordinal))
        {
            if (!name.StartsWith(EnvironmentPrefix, StringComparison.OrdinalIgnoreCase)
                || variables[name] is not string { Length: > 0 } value)
            {
                continue;
            }

            string key = name[EnvironmentPrefix.Length..].Split("__")[0].Replace("_", "", StringComparison.Ordinal);
            if (Find(Keys, key) is not null)
                Set(key, value, $"the variable {name}");
            else if (name != ClientOptions.KeyVariable)
                warn($"The variable {name} is not a broker setting and has no effect.");
        }
    }

    public static string? Find(string[] keys, string key) =>
        keys.FirstOrDefault(known => known.Equals(key.Trim(), StringComparison.OrdinalIgnoreCase));

    private static long? ParseWholeNumber(string text) =>
        decimal.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out decimal number)
        && decimal.IsInteger(number) && Math.Abs(number) <= long.MaxValue ? (long)number : null;

    // A bare number is refused: it could mean days as well as seconds.
    public static TimeSpan? ParseDuration(string text)
    {
        if (NumberAndUnit().Match(text.ToLowerInvariant()) is not { Success: true, Groups: var parts })
            return text.Count(letter => letter == ':') == 2 && TimeSpan.TryParseExact(text, "c", null, out TimeSpan span) ? span : null;

        long milliseconds = parts[2].Value switch { "d" => 86_400_000, "h" => 3_600_000, "m" => 60_000, "s" => 1000, _ => 1 };
        return TimeSpan.FromMilliseconds(long.Parse(parts[1].Value, CultureInfo.InvariantCulture) * milliseconds);
    }

    [GeneratedRegex("^([0-9]{1,7}) *([dhms]|ms)$")]
    private static partial Regex NumberAndUnit();
}
