using System.Text;
using System.Text.Json;
using HarakaMQ.Broker;

namespace HarakaMQ.Cli.Settings;

/// <summary>Reads a settings file as people save it: with comments, trailing commas, any letter case, in UTF-8 or UTF-16.</summary>
internal static class SettingsFile
{
    private static readonly JsonDocumentOptions Lenient = new() { CommentHandling = JsonCommentHandling.Skip, AllowTrailingCommas = true };

    public static void Apply(string path, SettingsBuilder settings)
    {
        string source = $"'{path}'";
        JsonElement root = Parse(path);
        if (root.ValueKind != JsonValueKind.Object)
            throw new BrokerSettingsException($"The settings file {source} must hold one JSON object, in braces.");

        HashSet<string> seen = [];
        foreach (JsonProperty property in root.EnumerateObject().Where(property => property.Value.ValueKind != JsonValueKind.Null))
        {
            string key = SettingsBuilder.Recognise(property.Name, source);
            if (!seen.Add(key))
                throw new BrokerSettingsException($"The setting {key} stands twice in {source}. Keep one.");
            if (key != "Cluster" && property.Value.ValueKind is JsonValueKind.Object or JsonValueKind.Array)
                throw new BrokerSettingsException($"The setting {key} in {source} must be a single value.");

            settings.Set(key, property.Value.ToString(), source, relativeTo: Path.GetDirectoryName(Path.GetFullPath(path))!);
        }
    }

    public static JsonElement? TryParse(string json)
    {
        try
        {
            return JsonElement.Parse(json, Lenient);
        }
        catch (JsonException)
        {
            return null;
        }
    }

    private static JsonElement Parse(string path)
    {
        try
        {
            byte[] bytes = File.ReadAllBytes(path);
            using var reader = new StreamReader(new MemoryStream(bytes), GuessEncoding(bytes), detectEncodingFromByteOrderMarks: true);
            string text = reader.ReadToEnd();

            // More likely a failed save than a wish for the defaults, which would start on another folder.
            return string.IsNullOrWhiteSpace(text)
                ? throw new BrokerSettingsException($"The settings file '{path}' is empty. For the defaults, write {{}} in it.")
                : JsonElement.Parse(text, Lenient);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            throw new BrokerSettingsException($"Cannot read the settings file '{path}': {error.Message}");
        }
        catch (DecoderFallbackException)
        {
            throw new BrokerSettingsException($"The settings file '{path}' is not UTF-8 or UTF-16. Save it as UTF-8.");
        }
        catch (JsonException error)
        {
            string problem = error.Message.Split(" LineNumber:")[0];
            throw new BrokerSettingsException($"The settings file '{path}' is not valid JSON at line {error.LineNumber + 1}: {problem}");
        }
    }

    // For a file without a byte-order mark. JSON starts with an ASCII character, so in UTF-16 one of its first two bytes is zero.
    private static Encoding GuessEncoding(byte[] bytes) => bytes switch
    {
        [0, _, ..] => Encoding.BigEndianUnicode,
        [_, 0, ..] => Encoding.Unicode,
        _ => new UTF8Encoding(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true),
    };
}
