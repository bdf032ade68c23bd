using System.Text;
using System.Text.Json;
using HarakaMQ.Broker;

namespace HarakaMQ.Cli.Settings;

/// <summary>Reads a settings file as people save it: with comments, trailing commas, any letter case, in UTF-8 or UTF-16.</summary>
internal static class SettingsFile
{
    public const string BackslashAdvice = @"In JSON, write each backslash of a path twice, as in C:\\data, or use '/'.";

    private const int MaxBytes = 1024 * 1024;

    private static readonly JsonDocumentOptions Lenient = new() { CommentHandling = JsonCommentHandling.Skip, AllowTrailingCommas = true };

    public static void Apply(string path, SettingsBuilder settings) => Apply(Read(path), path, settings);

    public static void Apply(byte[] content, string path, SettingsBuilder settings)
    {
        string source = $"'{path}'";
        JsonElement root = Parse(content, path);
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
            return ParseJson(json);
        }
        catch (JsonException)
        {
            return null;
        }
    }

    private static byte[] Read(string path)
    {
        try
        {
            // With a limit, not by its length: it may be a pipe, or the wrong file altogether.
            using FileStream file = File.OpenRead(path);
            byte[] bytes = new byte[MaxBytes + 1];
            return file.ReadAtLeast(bytes, bytes.Length, throwOnEndOfStream: false) is <= MaxBytes and var length
                ? bytes[..length]
                : throw new BrokerSettingsException($"The settings file '{path}' is larger than 1 MiB. Is it the right file?");
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            throw new BrokerSettingsException($"Cannot read the settings file '{path}': {error.Message}");
        }
    }

    private static JsonElement Parse(byte[] bytes, string path)
    {
        try
        {
            using var reader = new StreamReader(new MemoryStream(bytes), GuessEncoding(bytes), detectEncodingFromByteOrderMarks: true);
            string text = reader.ReadToEnd();

            // More likely a failed save than a wish for the defaults, which would start on another folder.
            return string.IsNullOrWhiteSpace(text)
                ? throw new BrokerSettingsException($"The settings file '{path}' is empty. For the defaults, write {{}} in it.")
                : ParseJson(text);
        }
        catch (DecoderFallbackException)
        {
            throw new BrokerSettingsException($"The settings file '{path}' is not UTF-8 or UTF-16. Save it as UTF-8.");
        }
        catch (JsonException error)
        {
            string problem = error.Message.Split(" LineNumber:")[0];
            problem += problem.Contains("escap", StringComparison.Ordinal) ? $" {BackslashAdvice}" : "";
            throw new BrokerSettingsException($"The settings file '{path}' is not valid JSON at line {error.LineNumber + 1}: {problem}");
        }
    }

    // The parser lets an escape of half a character pass, and fails only when its text is asked for.
    private static JsonElement ParseJson(string json)
    {
        JsonElement root = JsonElement.Parse(json, Lenient);
        byte[] utf8 = Encoding.UTF8.GetBytes(json);
        var reader = new Utf8JsonReader(utf8, new() { CommentHandling = Lenient.CommentHandling, AllowTrailingCommas = true });
        try
        {
            while (reader.Read())
                _ = reader.ValueIsEscaped ? reader.GetString() : null;
            return root;
        }
        catch (InvalidOperationException)
        {
            int line = utf8.AsSpan(0, (int)reader.TokenStartIndex).Count((byte)'\n');
            throw new JsonException("An escape stands for half a character.", path: null, line, bytePositionInLine: null);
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
