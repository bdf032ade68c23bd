using HarakaMQ.Broker;
using HarakaMQ.Protocol;
using Microsoft.Extensions.Configuration;

namespace HarakaMQ.Cli.Settings;

/// <summary>One configuration section and where it came from, so that every error about it names both.</summary>
/// <param name="Key">The key as the docs spell it, as in <c>Cluster.Members[0].Name</c>. Empty for a whole file.</param>
/// <param name="Section">Its value or its parts.</param>
/// <param name="Origin">The file, variable or flag, as errors show it.</param>
/// <param name="BaseDirectory">The folder that a relative path starts from. Empty for the current one.</param>
internal sealed record Setting(string Key, IConfiguration Section, string Origin, string BaseDirectory = "")
{
    /// <summary>The value as it was written. Null for an object or a list.</summary>
    public string? Value => (Section as IConfigurationSection)?.Value;

    /// <summary>The value without the spaces around it.</summary>
    public string Text => Value?.Trim() ?? throw Error("must be a single value");

    /// <summary>The known key that a user's spelling stands for, or null.</summary>
    public static string? FindKey(string[] keys, string spelling) =>
        Array.Find(keys, key => key.Equals(spelling, StringComparison.OrdinalIgnoreCase));

    /// <summary>The parts of an object, by their keys.</summary>
    /// <exception cref="BrokerSettingsException">A part is not among <paramref name="keys"/>.</exception>
    public Dictionary<string, Setting> Parts(params string[] keys)
    {
        Dictionary<string, Setting> parts = [];
        string prefix = Key == "" ? "" : $"{Key}.";
        foreach (IConfigurationSection part in Section.GetChildren())
        {
            string key = FindKey(keys, part.Key) ?? throw new BrokerSettingsException(
                $"Unknown setting '{prefix}{Names.Show(part.Key)}' in {Origin}. "
                + $"The settings {(Key == "" ? "are" : "there are")} {string.Join(", ", keys)}.");
            parts[key] = this with { Key = prefix + key, Section = part };
        }

        return parts;
    }

    public BrokerSettingsException Error(string problem) => new($"The setting {Key} in {Origin} {problem}.");

    public BrokerSettingsException BadValue(string expected) => Error($"is '{Names.Show(Value ?? "")}' and must be {expected}");
}
