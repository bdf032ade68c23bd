using System.Text;
using System.Text.Json;
using HarakaMQ.Broker;

namespace HarakaMQ.Cli.Settings;

/// <summary>The settings in the JSON file of <c>--config</c>.</summary>
internal static class SettingsFile
{
    private const int MaxChars = 1024 * 1024;

    private static readonly UTF8Encoding StrictUtf8 = new(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true);

    /// <exception cref="BrokerSettingsException">The file cannot be read, is not JSON, or has an unknown key.</exception>
    public static IEnumerable<Setting> Read(string path) => Parse(ReadText(path), path);

    public static IEnumerable<Setting> Parse(string json, string path)
    {
        // More likely a failed save than a wish for the defaults, which would start the broker on another folder.
        if (string.IsNullOrWhiteSpace(json))
            throw Error(path, "is empty. For the defaults, write {} in it.");

        try
        {
            string origin = $"'{path}'";
            var file = new Setting("", SettingsJson.Parse(json, "", origin), origin, Path.GetDirectoryName(Path.GetFullPath(path))!);
            return file.Parts(SettingsBinder.Keys).Values;
        }
        catch (JsonException error) when (error.LineNumber is null)
        {
            throw Error(path, "must hold one JSON object, in braces.");
        }
        catch (JsonException) when (json.Contains('\0', StringComparison.Ordinal))
        {
            throw WrongEncoding(path);
        }
        catch (JsonException error)
        {
            string problem = error.Message.Split(" LineNumber:")[0];
            string advice = problem.Contains("escap", StringComparison.Ordinal) ? $" {SettingsJson.BackslashAdvice}." : "";
            throw Error(path, $"is not valid JSON at line {error.LineNumber + 1}: {problem}{advice}");
        }
    }

    private static string ReadText(string path)
    {
        try
        {
            // Read up to a limit, since the path may name a pipe, or the wrong file altogether.
            using var reader = new StreamReader(path, StrictUtf8, detectEncodingFromByteOrderMarks: true);
            char[] text = GC.AllocateUninitializedArray<char>(MaxChars + 1);
            int length = reader.ReadBlock(text);
            return length <= MaxChars ? new string(text, 0, length) : throw Error(path, "is larger than 1 MiB. Is it the right file?");
        }
        catch (DecoderFallbackException)
        {
            throw WrongEncoding(path);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            throw new BrokerSettingsException($"Cannot read the settings file '{path}': {error.Message}");
        }
    }

    private static BrokerSettingsException WrongEncoding(string path) =>
        Error(path, "is not UTF-8, or UTF-16 with a byte-order mark. Save it as UTF-8.");

    private static BrokerSettingsException Error(string path, string problem) => new($"The settings file '{path}' {problem}");
}
