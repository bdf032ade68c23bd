using System.Text.Json;
using HarakaMQ.Broker;
using HarakaMQ.Protocol;
using Microsoft.Extensions.Configuration;

namespace HarakaMQ.Cli.Settings;

/// <summary>
/// Hands JSON to the configuration provider, after refusing what that would pass over in silence. It merges two objects of one name and
/// takes an empty one for null, so a member with <c>"Cluster": {}</c> would start as a standalone broker.
/// </summary>
internal static class SettingsJson
{
    public const string BackslashAdvice = @"In JSON, write each backslash of a path twice, as in C:\\data, or use '/'";

    private static readonly JsonDocumentOptions Lenient = new() { CommentHandling = JsonCommentHandling.Skip, AllowTrailingCommas = true };

    /// <param name="json">One object.</param>
    /// <param name="key">The setting that the object is the value of. Empty for a whole file.</param>
    /// <param name="origin">The file or variable, as errors show it.</param>
    /// <exception cref="JsonException">It is not a JSON object. Only an error of syntax has a line number.</exception>
    /// <exception cref="BrokerSettingsException">A key stands twice, or a value is empty or unreadable.</exception>
    public static IConfiguration Parse(string json, string key, string origin)
    {
        JsonElement root = JsonElement.Parse(json, Lenient);
        if (root.ValueKind != JsonValueKind.Object)
            throw new JsonException();

        using var checkedJson = new MemoryStream();
        using (var writer = new Utf8JsonWriter(checkedJson))
            Copy(root, writer, key, origin);
        checkedJson.Position = 0;
        return new ConfigurationBuilder().AddJsonStream(checkedJson).Build();
    }

    // Leaves out properties that are null, which means "not set", and the spaces around keys.
    private static void Copy(JsonElement value, Utf8JsonWriter writer, string key, string origin)
    {
        try
        {
            if (value.ValueKind == JsonValueKind.Object)
                CopyObject(value, writer, key, origin);
            else if (value.ValueKind == JsonValueKind.Array)
                CopyList(value, writer, key, origin);
            else
                value.WriteTo(writer);
        }
        catch (InvalidOperationException)
        {
            // The parser accepts a lone surrogate such as \ud83d, and fails only when the text is asked for.
            string subject = key == "" ? "A key" : $"The setting {key}";
            throw new BrokerSettingsException($"{subject} in {origin} has an escape that stands for half a character.");
        }
    }

    private static void CopyObject(JsonElement value, Utf8JsonWriter writer, string key, string origin)
    {
        HashSet<string> names = new(StringComparer.OrdinalIgnoreCase);
        writer.WriteStartObject();
        foreach (JsonProperty property in value.EnumerateObject().Where(property => property.Value.ValueKind != JsonValueKind.Null))
        {
            string name = property.Name.Trim();
            string prefix = key == "" ? "" : $"{key}.";
            if (names.TryGetValue(name, out string? first))
                throw new BrokerSettingsException($"The setting {prefix}{Names.Show(first)} stands twice in {origin}. Keep one.");

            // The provider would split such a key into a path, which could collide with another.
            if (name.Contains(':', StringComparison.Ordinal))
                throw new BrokerSettingsException($"Unknown setting '{prefix}{Names.Show(name)}' in {origin}. No key has a colon.");

            names.Add(name);
            writer.WritePropertyName(name);
            Copy(property.Value, writer, prefix + Names.Show(name), origin);
        }

        writer.WriteEndObject();
        if (names.Count == 0 && key != "")
            throw Error(key, origin, "is an empty object. Give it a value, or leave it out");
    }

    private static void CopyList(JsonElement value, Utf8JsonWriter writer, string key, string origin)
    {
        if (value.GetArrayLength() == 0)
            throw Error(key, origin, "is an empty list. Give it a value, or leave it out");

        writer.WriteStartArray();
        foreach ((int index, JsonElement entry) in value.EnumerateArray().Index())
            Copy(entry, writer, $"{key}[{index}]", origin);
        writer.WriteEndArray();
    }

    private static BrokerSettingsException Error(string key, string origin, string problem) =>
        new($"The setting {key} in {origin} {problem}.");
}
