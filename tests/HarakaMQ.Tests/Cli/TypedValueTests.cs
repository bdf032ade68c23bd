using HarakaMQ.Cli.Settings;

namespace HarakaMQ.Tests.Cli;

/// <summary>Sizes, times, ports, paths and pipes as people type them.</summary>
public sealed class TypedValueTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    public void Dispose() => _rig.Dispose();

    [Theory]
    [InlineData("10GB", 10_000_000_000)]
    [InlineData(" 10 gb ", 10_000_000_000)]
    [InlineData("10\u00a0Gi", 10_737_418_240)]
    [InlineData("1.5KiB", 1536L)]
    [InlineData("1e9", 1_000_000_000L)]
    [InlineData("64 bytes", 64L)]
    [InlineData("10G", null)]
    [InlineData("1,5GB", null)]
    [InlineData("1.5", null)]
    [InlineData("-1", null)]
    [InlineData("1e28TB", null)]
    [InlineData("", null)]
    public void A_size_means_what_it_says_or_is_refused(string text, long? bytes) => Assert.Equal(bytes, Quantities.ParseSize(text));

    [Theory]
    [InlineData("30 days", 2_592_000.0)]
    [InlineData("1.5H", 5400.0)]
    [InlineData("1h 30m", 5400.0)]
    [InlineData("400ms", 0.4)]
    [InlineData("1.02:00:00", 93_600.0)]
    [InlineData(".5", 0.5)]
    [InlineData("1h30", null)]
    [InlineData("1:30", null)]
    [InlineData("1,5h", null)]
    [InlineData("1 month", null)]
    [InlineData("-5s", null)]
    [InlineData("99999999999999w", null)]
    public void A_time_means_what_it_says_or_is_refused(string text, double? seconds) =>
        Assert.Equal(seconds, Quantities.ParseDuration(text, bareUnit: "s")?.TotalSeconds);

    [Fact]
    public async Task A_tilde_is_the_home_folder_and_a_port_alone_is_on_this_machine()
    {
        _rig.Variables["HOME"] = _rig.Variables["USERPROFILE"] = _rig.Folder["home"];
        await File.WriteAllTextAsync(
            _rig.Folder["broker.json"],
            $$"""{ "DataDirectory": "~/haraka", "Listen": {{_rig.Port}}, "Http": "off", "ClientValidity": "30 days" }""");
        Haraka broker = _rig.Start("broker", "--config", "broker.json");

        Haraka publisher = _rig.Start("pub", "t", "x", "--broker", $"{_rig.Port}", "--data=~/outbox", "--timeout", "2 min");

        Assert.True(await publisher.ExitAsync() == 0, publisher.Errors + broker.Errors);
        Assert.Equal(["haraka", "outbox"], Directory.GetDirectories(_rig.Folder["home"]).Select(Path.GetFileName).Order());
        Assert.False(Directory.Exists(_rig.Folder["~"]));
    }

    [Fact]
    public async Task A_folder_that_release_1_made_under_a_tilde_stays_in_use()
    {
        await _rig.FailAsync(3, "pub", "t", "x", "--data", "./~/outbox", "--broker", _rig.Address, "--timeout", "0");

        Assert.Contains("1 message(s)", await _rig.FailAsync(3, "flush", "--data", "~/outbox", "--broker", _rig.Address, "--timeout", "0"));
    }

    [Fact]
    public async Task A_dash_is_standard_input_and_blank_last_lines_clear_no_value()
    {
        await _rig.StartBrokerAsync();

        await PipeAsync("whole\rfile", "pub", "a", "--file", "-", "--retain");
        Assert.Contains("the retained value stays", await PipeAsync("old\n\nnew\r\n\r\n", "pub", "b", "--lines", "--retain"));

        Assert.Equal(["whole", "file", "new"], await _rig.RunAsync("sub", "*", "--count", "2"));
    }

    [Fact]
    public async Task Sub_ends_when_its_reader_has_gone_though_no_message_comes()
    {
        Assert.SkipWhen(OperatingSystem.IsWindows(), "Windows tells of a closed pipe only at a write.");
        await _rig.StartBrokerAsync();
        Haraka subscriber = _rig.Own(new Haraka(_rig.Folder, ["sub", "t", "--broker", _rig.Address], _rig.Variables, readOutput: false));
        await subscriber.UntilAsync(it => it.Errors.Contains("subscribed"), "it had subscribed");

        subscriber.RawOutput.Close();

        Assert.Equal((1, "subscribed"), (await subscriber.ExitAsync(), subscriber.Errors));
    }

    [Theory]
    [InlineData("'home.kitchen.temp'", "pub", "home/kitchen/temp", "21")]
    [InlineData("'nats.#'", "sub", "nats.>")]
    [InlineData("'home.kitchen'", "sub", "home/kitchen")]
    public async Task The_habits_of_other_brokers_draw_a_hint(string meant, params string[] command)
    {
        Haraka process = _rig.Start([.. command, "--broker", _rig.Address, "--timeout", "0"]);

        Assert.Equal(3, await process.ExitAsync());
        Assert.Contains($"Did you mean {meant}?", process.Errors);
    }

    [Fact]
    public async Task An_outbox_that_cannot_be_made_names_the_remedies()
    {
        await File.WriteAllTextAsync(_rig.Folder["file"], "");

        string error = await _rig.FailAsync(1, "pub", "t", "x", "--broker", _rig.Address, "--data", "file/outbox");

        Assert.Contains("--data or DataDirectory, or set InMemoryOutbox", error);
    }

    [Fact]
    public async Task Folders_are_locked_also_where_dotnet_locks_no_files()
    {
        _rig.Variables["DOTNET_SYSTEM_IO_DISABLEFILELOCKING"] = "1";
        await _rig.StartBrokerAsync();
        await _rig.StartSubscriberAsync("t", "--broker", _rig.Address, "--data", "outbox");

        Assert.Contains("locked", await _rig.FailAsync(1, "pub", "t", "x", "--broker", _rig.Address, "--data", "outbox"));
        Assert.Contains("locked", await _rig.FailAsync(1, "broker", "--listen", "127.0.0.1:0", "--http", "off", "--data", "broker"));
    }

    private async Task<string> PipeAsync(string input, params string[] command)
    {
        Haraka process = _rig.Start([.. command, "--broker", _rig.Address]);
        await process.Input.WriteAsync(input);
        process.Input.Close();
        Assert.True(await process.ExitAsync() == 0, process.Errors);
        return process.Errors;
    }
}
