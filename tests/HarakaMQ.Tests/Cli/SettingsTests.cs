using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Cli.Settings;

namespace HarakaMQ.Tests.Cli;

/// <summary>The broker's settings from files, variables and flags, as people write them.</summary>
public sealed class SettingsTests
{
    private const string Sloppy =
        "// Ours.\0\r\n{\r\n  \"name\": \"kø\", /* here */\r\n  \"MAXDISKBYTES\": \"1000000\",\r\n  \"ClientValidity\": \"12h\",\r\n}\r\n";

    [Theory]
    [InlineData("utf-8", false)]
    [InlineData("utf-8", true)]
    [InlineData("utf-16", true)]
    [InlineData("utf-16BE", true)]
    public void A_settings_file_is_read_in_any_usual_form(string encoding, bool withMark)
    {
        BrokerSettings settings = Read(Encode(Sloppy, encoding, withMark));

        Assert.Equal(("kø", 1_000_000, TimeSpan.FromHours(12)), (settings.Name, settings.MaxDiskBytes, settings.ClientValidity));
    }

    [Theory]
    [InlineData("""{ "MaxDiskBytes": "10G" }""", "10GB (by 1,000s), 10GiB (by 1,024s)")]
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
    [InlineData("""{ "\ud83d": 1 }""", "half a character")]
    [InlineData("""{ "Nmae": "a" }""", "Unknown setting 'Nmae'")]
    [InlineData("""{ "Name": "a", "Name:x": "b" }""", "Unknown setting 'Name:x'")]
    [InlineData("""{ "Cluster": { "Round": "1s" } }""", "Unknown setting 'Cluster.Round'")]
    [InlineData("""{ "Cluster": { "RoundTime": 5 } }""", "Cluster.RoundTime")]
    [InlineData("""{ "Cluster": { "RoundTime": "1s" }, "Cluster": { "ElectionTimeout": "2s" } }""", "Cluster stands twice")]
    [InlineData("""{ "Cluster": {} }""", "empty object")]
    [InlineData("""{ "Http": [] }""", "empty list")]
    [InlineData("""{ "Cluster": { "Members": { "a": { "Name": "a", "Address": "a:1" } } } }""", "must be a list")]
    [InlineData("""{ "Cluster": { "Members": [ "a:1" ] } }""", "Cluster.Members[0] in")]
    [InlineData("""{ "Cluster": { "Members": [ { "Name": "a" } ] } }""", "Cluster.Members[0].Address")]
    [InlineData("""{ "Cluster": { "Members": [ { "Name": "a", "NAME": "b" } ] } }""", "Cluster.Members[0].Name stands twice")]
    [InlineData("", "is empty")]
    [InlineData("[]", "one JSON object")]
    public void A_mistake_is_named_with_its_file(string json, string words)
    {
        string message = Assert.Throws<BrokerSettingsException>(() => Read(Encoding.UTF8.GetBytes(json))).Message;

        Assert.Contains(words, message);
        Assert.Contains("broker.json'", message);
    }

    [Fact]
    public void A_file_too_large_to_be_settings_is_refused() =>
        Assert.Contains("larger than 1 MiB", Assert.Throws<BrokerSettingsException>(() => Read(new byte[2 * 1024 * 1024])).Message);

    [Theory]
    [InlineData("utf-16", "{}")]
    [InlineData("utf-16", Sloppy)]
    [InlineData("latin1", Sloppy)]
    public void Another_encoding_is_refused_and_not_guessed(string encoding, string json) =>
        Assert.Contains("Save it as UTF-8", Assert.Throws<BrokerSettingsException>(() => Read(Encode(json, encoding, false))).Message);

    [Fact]
    public void Null_leaves_a_setting_unset_and_spaces_do_not_count()
    {
        BrokerSettings settings = Read("""{ "Cluster": null, "Gone": null, "Name": null, " name ": " a ", "MaxDiskBytes": 1e9 }"""u8);

        Assert.Equal(("a", 1_000_000_000, null), (settings.Name, settings.MaxDiskBytes, settings.Cluster));
    }

    [Fact]
    public void Members_keep_their_order()
    {
        string[] names = [.. Enumerable.Range(0, 12).Select(index => $"{20 - index}")];
        string members = string.Join(',', names.Select(name => $$"""{ "name": {{name}}, "Address": "host:{{name}}" }"""));

        BrokerSettings settings = Read(Encoding.UTF8.GetBytes($$"""{ "Cluster": { "Members": [{{members}}], "RoundTime": "1s" } }"""));

        Assert.Equal(names, settings.Cluster.Members.Select(member => member.Name));
        Assert.Equal(TimeSpan.FromSeconds(1), settings.Cluster.RoundTime);
    }

    [Theory]
    [InlineData("HARAKA_MAX_DISK_BYTES")]
    [InlineData("HARAKA_MaxDiskBytes")]
    [InlineData("haraka_max_disk_bytes")]
    [InlineData("HARAKA__MAXDISKBYTES")]
    public async Task A_variable_is_found_in_any_spelling_and_named_as_it_was_spelled(string name)
    {
        using var rig = new ProcessRig { Variables = { [name] = "much", ["HARAKA_NAME"] = "", ["HARAKA_KEY"] = "a client's" } };

        Assert.Contains($"MaxDiskBytes in the variable {name} is 'much'", await rig.FailAsync(2, "broker", "--listen", rig.Address));
    }

    [Fact]
    public async Task An_unknown_variable_draws_only_a_warning()
    {
        using var rig = new ProcessRig { Variables = { ["HARAKA_SERVICE__HOST"] = "x", ["HARAKAS"] = "x" } };
        Haraka broker = await rig.StartBrokerAsync();

        Assert.Equal(0, await broker.TerminateAsync());
        Assert.Equal("haraka: The variable HARAKA_SERVICE__HOST is not a broker setting and has no effect.", broker.Errors);
    }

    [Fact]
    public async Task The_cluster_of_a_variable_replaces_that_of_the_file_whole()
    {
        using var rig = new ProcessRig();
        rig.Variables["HARAKA_CLUSTER"] = """{ "Members": [{ "Name": "x", "Address": "[::1]:1" }] }""";
        await File.WriteAllTextAsync(rig.Folder["broker.json"], """
            { "Cluster": { "Members": [
              { "Name": "a", "Address": "[::1]:2" }, { "Name": "b", "Address": "[::1]:3" }, { "Name": "c", "Address": "[::1]:4" } ] } }
            """);

        Assert.Contains("Cluster.Members lists 1,", await rig.FailAsync(2, "broker", "--config", "broker.json"));
    }

    [Fact]
    public async Task A_bad_flag_is_named()
    {
        using var rig = new ProcessRig();

        Assert.Contains("DataDirectory in the flag --data is ''", await rig.FailAsync(2, "broker", "--listen", rig.Address, "--data", ""));
    }

    private static byte[] Encode(string text, string encoding, bool withMark) =>
        Encoding.GetEncoding(encoding).GetBytes((withMark ? "\uFEFF" : "") + text);

    private static BrokerSettings Read(ReadOnlySpan<byte> bytes)
    {
        using var folder = new TempFolder();
        File.WriteAllBytes(folder["broker.json"], bytes);
        return SettingsBinder.Bind(SettingsFile.Read(folder["broker.json"]));
    }
}
