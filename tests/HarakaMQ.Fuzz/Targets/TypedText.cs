using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Hosting.Ports;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Cli.Streams;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>What people type and save: settings files, the input of <c>pub --lines</c>, names and addresses.</summary>
internal static class TypedText
{
    private const int MaxLineBytes = 100;

    private const string Settings = """
        // Ours.
        { "Name": "a", "Listen": "[::1]:11100", "Http": "off", "DataDirectory": "d\u00e6ta", "SecretFile": "s", "AllowAnonymous": "true",
          "MaxDiskBytes": 1e9, "ClientValidity": "1.00:00:00", "Cluster": { "RoundTime": "400ms", "Members": [
          { "Name": "a", "Address": "a:1" }, { "Name": "b", "Address": "127.0.0.1" }, { "Name": "c", "Address": "[fe80::1%1]:1" }, ] } }
        """;

    public static Target[] Targets =>
    [
        new("settings", ReadSettings, () => Saved(Settings)) { FixedBytes = 256 * 1024, BytesPerByte = 512 },
        new("lines", ReadLines, () => Saved("one\r\n\nt\u00f8 \U0001F321\nlast")) { FixedBytes = 512 * 1024, BytesPerByte = 512 },
        new("name", ReadName, () => new[] { "a.*.#", "k\u00f8/b", "host:1", "[fe80::1%eth0]:1" }.Select(Encoding.UTF8.GetBytes)),
    ];

    private static IEnumerable<byte[]> Saved(string text) =>
    [
        Encoding.UTF8.GetBytes(text),
        .. new[] { Encoding.UTF8, Encoding.Unicode, Encoding.BigEndianUnicode }.Select(encoding => encoding.GetBytes('\uFEFF' + text)),
    ];

    private static bool ReadSettings(byte[] input)
    {
        try
        {
            using var text = new StreamReader(new MemoryStream(input));
            BrokerSettings settings = SettingsBinder.Bind(SettingsFile.Parse(text.ReadToEnd(), "broker.json"));

            // The input must not choose a file to read.
            settings.SecretFile = null;
            return ListenSockets.Parse(settings, SettingsCheck.ToOptions(settings)).Length > 0;
        }
        catch (BrokerSettingsException)
        {
            return false;
        }
    }

    private static bool ReadLines(byte[] input)
    {
        (List<byte[]> lines, bool isWhole) = Split(new MemoryStream(input));
        (List<byte[]> trickled, bool isTrickledWhole) = Split(new Trickle(input));
        Target.Require(
            isWhole == isTrickledWhole && lines.Count == trickled.Count && lines.Zip(trickled).All(it => it.First.SequenceEqual(it.Second)),
            "The lines depend on how the input arrives.");
        Target.Require(lines.TrueForAll(line => line.Length <= MaxLineBytes && !line.Contains((byte)'\n')), "A line is too long.");
        return isWhole;
    }

    private static (List<byte[]> Lines, bool IsWhole) Split(Stream input)
    {
        using var reader = new LineReader(input, MaxLineBytes, blockSize: 128);
        List<byte[]> lines = [];
        try
        {
            while (reader.ReadLineAsync(default).AsTask().GetAwaiter().GetResult() is { } line)
                lines.Add(line.ToArray());
            return (lines, true);
        }
        catch (InvalidDataException)
        {
            return (lines, false);
        }
    }

    private static bool ReadName(byte[] input)
    {
        string name = Encoding.UTF8.GetString(input);
        string?[] problems = [Names.CheckClientId(name), Names.CheckTopic(name), Names.CheckFilter(name)];
        bool isAddress = HostAndPort.TryParse(name, Limits.DefaultPort, out HostAndPort address);
        string shown = string.Concat(problems) + (problems.Contains(null) ? name : "") + (isAddress ? address : "");
        Target.Require(!shown.Any(char.IsControl), "A control character got through.");
        Target.Require(
            problems[2] is not null || (Rights.Covers(name, name) && Rights.Covers("#", name)), "A filter does not cover itself.");
        return problems.Contains(null) || isAddress;
    }

    private sealed class Trickle(byte[] bytes) : MemoryStream(bytes)
    {
        // StreamReader looks for a byte-order mark only in one read.
        public override ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken cancellationToken = default) =>
            base.ReadAsync(buffer[..(Position == 0 ? 4 : 1)], cancellationToken);
    }
}
