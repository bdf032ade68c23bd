using System.Text.Json;
using HarakaMQ.Broker;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Settings;

/// <summary>Reads the setting <c>Cluster</c>, the only one with parts.</summary>
internal static class ClusterSection
{
    private const string Example = """{ "Members": [ { "Name": "a", "Address": "10.0.0.1:11100" }, ... ] }""";

    public static ClusterSettings Read(JsonElement section, string source)
    {
        var cluster = new ClusterSettings();
        foreach ((string key, JsonElement value) in Parts(section, "Cluster", source, ["Members", "RoundTime", "ElectionTimeout"]))
        {
            if (key == "RoundTime")
                cluster.RoundTime = ReadTime(key, value, source);
            else if (key == "ElectionTimeout")
                cluster.ElectionTimeout = ReadTime(key, value, source);
            else
                ReadMembers(value, cluster.Members, source);
        }

        return cluster;
    }

    private static void ReadMembers(JsonElement list, IList<ClusterMember> members, string source)
    {
        if (list.ValueKind != JsonValueKind.Array)
            throw new BrokerSettingsException($"The setting Cluster.Members in {source} must be a list. Cluster looks like {Example}.");

        foreach (JsonElement entry in list.EnumerateArray())
        {
            string path = $"Cluster.Members[{members.Count}]";
            Dictionary<string, JsonElement> parts = Parts(entry, path, source, ["Name", "Address"]);
            members.Add(new ClusterMember(Text("Name"), Text("Address")));

            string Text(string key) => parts.GetValueOrDefault(key) is { ValueKind: JsonValueKind.String or JsonValueKind.Number } value
                ? value.ToString().Trim()
                : throw new BrokerSettingsException($"The setting {path}.{key} in {source} is missing, or is not a single value.");
        }
    }

    private static TimeSpan ReadTime(string key, JsonElement value, string source) =>
        SettingsBuilder.ParseDuration(value.ToString().Trim()) ?? throw new BrokerSettingsException(
            $"The setting Cluster.{key} in {source} is '{Names.Show(value.ToString())}' "
            + "and must be a time with its unit, as in 400ms or 2s.");

    private static Dictionary<string, JsonElement> Parts(JsonElement whole, string path, string source, string[] keys)
    {
        if (whole.ValueKind != JsonValueKind.Object)
            throw new BrokerSettingsException($"The setting {path} in {source} must be an object. Cluster looks like {Example}.");

        Dictionary<string, JsonElement> parts = [];
        foreach (JsonProperty part in whole.EnumerateObject().Where(part => part.Value.ValueKind != JsonValueKind.Null))
        {
            string key = SettingsBuilder.Find(keys, part.Name) ?? throw new BrokerSettingsException(
                $"Unknown setting '{path}.{Names.Show(part.Name)}' in {source}. The settings there are {string.Join(", ", keys)}.");
            if (!parts.TryAdd(key, part.Value))
                throw new BrokerSettingsException($"The setting {path}.{key} stands twice in {source}. Keep one.");
        }

        return parts;
    }
}
