using Microsoft.Extensions.Configuration;

namespace HarakaMQ.Cli.Settings;

/// <summary>The <c>HARAKA_</c> environment variables.</summary>
internal static class Variables
{
    /// <summary>The client commands' access key, which is no setting of the broker.</summary>
    public const string AccessKey = "HARAKA_KEY";

    /// <summary>The same for their <c>--broker</c>.</summary>
    public const string Broker = "HARAKA_BROKER";

    private const string Prefix = "HARAKA_";

    /// <summary>
    /// The broker's settings among the variables, in which underscores and letter case do not matter. An empty one is not set. An unknown
    /// one only draws a warning, because other programs set such variables too.
    /// </summary>
    public static IEnumerable<Setting> Read(Action<string> warn)
    {
        // Given the prefix, the provider would drop it, and errors could not show a name as it was spelled.
        IConfiguration variables = new ConfigurationBuilder().AddEnvironmentVariables().Build();
        IEnumerable<string> paths = variables.GetChildren()
            .Where(section => $"{section.Key}_".StartsWith(Prefix, StringComparison.OrdinalIgnoreCase))
            .SelectMany(section => section.AsEnumerable())
            .Where(variable => variable.Key.Length >= Prefix.Length && !string.IsNullOrEmpty(variable.Value))
            .Select(variable => variable.Key);
        foreach (string path in paths.Order(StringComparer.Ordinal))
        {
            // The provider has turned each double underscore into a colon.
            string name = path.Replace(":", "__", StringComparison.Ordinal);
            string spelling = name[Prefix.Length..].Split("__")[0].Replace("_", "", StringComparison.Ordinal);

            // A certificate's two files may each have a variable, as in HARAKA_CERTIFICATE__FILE.
            string? key = Setting.FindKey(SettingsBinder.Keys, spelling);
            IConfigurationSection section = variables.GetSection(key == "Certificate" ? path.Split(':')[0] : path);
            if (key is not null)
                yield return new Setting(key, section, $"the variable {name}");
            else if (name is not (AccessKey or Broker))
                warn($"The variable {name} is not a broker setting and has no effect.");
        }
    }
}
