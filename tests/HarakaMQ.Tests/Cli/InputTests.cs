using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Cli.Streams;

namespace HarakaMQ.Tests.Cli;

/// <summary>Settings files and <c>--lines</c> input, as people save them.</summary>
public sealed class InputTests
{
    private const string Sloppy =
        "// Ours.\r\n{\r\n  \"name\": \"kø\", /* here */\r\n  \"MAXDISKBYTES\": \"1000000\",\r\n  \"ClientValidity\": \"12h\",\r\n}\r\n";

    [Theory]
    [InlineData("utf-8", false)]
    [InlineData("utf-8", true)]
    [InlineData("utf-16", true)]
    [InlineData("utf-16", false)]
    [InlineData("utf-16BE", true)]
    public void A_settings_file_is_read_in_any_usual_form(string encoding, bool withMark)
    {
        BrokerSettings settings = Read(Encode(Sloppy, encoding, withMark));

        Assert.Equal(("kø", 1_000_000, TimeSpan.FromHours(12)), (settings.Name, settings.MaxDiskBytes, settings.ClientValidity));
    }

    [Theory]
    [InlineData("""{ "MaxDiskBytes": "10 GB" }""", "MaxDiskBytes")]
    [InlineData("""{ "AllowAnonymous": "perhaps" }""", "AllowAnonymous")]
    [InlineData("""{ "ClientValidity": 30 }""", "with its unit")]
    [InlineData("""{ "Name": "a", "name": "b" }""", "Name stands twice")]
    [InlineData("""{ "Name": ["a"] }""", "single value")]
    [InlineData("{\n \"Name\" \"a\" }", "line 2")]
    [InlineData("""{ "DataDirectory": "C:\data" }""", "each backslash of a path twice")]
    [InlineData("""{ "DataDirectory": "C:\temp\new" }""", "each backslash of a path twice")]
    [InlineData("""{ "SecretFile": "C:\fleet.secret" }""", "each backslash of a path twice")]
    [InlineData("""{ "Name": "\ud83d" }""", "half a character")]
    [InlineData("""{ "Cluster": "{ \"\\ud83d\": 1 }" }""", "Cluster")]
    [InlineData("", "is empty")]
    [InlineData("[]", "one JSON object")]
    public void A_bad_value_is_named(string json, string words) =>
        Assert.Contains(words, Assert.Throws<BrokerSettingsException>(() => Read(Encoding.UTF8.GetBytes(json))).Message);

    [Fact]
    public void A_file_too_large_to_be_settings_is_refused() =>
        Assert.Contains("larger than 1 MiB", Assert.Throws<BrokerSettingsException>(() => Read(new byte[2 * 1024 * 1024])).Message);

    [Theory]
    [InlineData("utf-8", false)]
    [InlineData("utf-8", true)]
    [InlineData("utf-16", true)]
    [InlineData("utf-16BE", true)]
    public async Task Lines_are_split_at_either_line_end_and_keep_their_text(string encoding, bool withMark)
    {
        string longLine = new('ø', 100_000);
        var reader = new LineReader(new MemoryStream(Encode($"one\r\n\n{longLine}\nlast", encoding, withMark)), 200_000);
        List<string> lines = [];

        while (await reader.ReadLineAsync(default) is { } line)
            lines.Add(Encoding.UTF8.GetString(line.Span));

        Assert.Equal(["one", "", longLine, "last"], lines);
    }

    [Fact]
    public async Task A_line_over_the_limit_is_named()
    {
        var reader = new LineReader(new MemoryStream("short\nfar too long\n"u8.ToArray()), maxLineBytes: 5);
        Assert.Equal(5, (await reader.ReadLineAsync(default)).Value.Length);

        Assert.Contains(
            "line 2", (await Assert.ThrowsAsync<InvalidDataException>(async () => await reader.ReadLineAsync(default))).Message);
    }

    private static byte[] Encode(string text, string encoding, bool withMark) =>
        Encoding.GetEncoding(encoding).GetBytes((withMark ? "\uFEFF" : "") + text);

    private static BrokerSettings Read(byte[] bytes)
    {
        using var folder = new TempFolder();
        File.WriteAllBytes(folder["broker.json"], bytes);
        var builder = new SettingsBuilder();
        SettingsFile.Apply(folder["broker.json"], builder);
        return builder.Settings;
    }
}
