using System.Net;
using System.Net.Sockets;
using System.Text.Json;

namespace HarakaMQ.Tests.Cli;

public sealed class CommandTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    [Fact]
    public async Task Messages_wait_through_a_clean_restart_and_sub_takes_only_its_count()
    {
        Haraka broker = await _rig.StartBrokerAsync();
        await _rig.RunAsync("sub", "a.#", "--id", "reader", "--count", "0");
        await File.WriteAllTextAsync(_rig.Folder["body"], "from a file");
        await _rig.RunAsync("pub", "a.b", "@one");
        await _rig.RunAsync("pub", "a", "--file", "body");
        await _rig.RunAsync("pub", "a", "--", "--three");
        Assert.Equal(0, await broker.TerminateAsync());
        await _rig.StartBrokerAsync();

        JsonElement status = await _rig.StatusAsync();
        JsonElement queue = Assert.Single(status.GetProperty("queues").EnumerateArray());
        Assert.Equal(
            "reader:a.# 3 0 0",
            $"{queue.GetProperty("name")} {queue.GetProperty("ready")} {queue.GetProperty("unacked")} {queue.GetProperty("consumers")}");
        Assert.Equal(status.GetProperty("name").GetString(), status.GetProperty("master").GetString());
        Assert.Equal(_rig.Address, status.GetProperty("members")[0].GetProperty("address").GetString());

        Assert.Equal(["@one", "from a file"], await _rig.RunAsync("sub", "a.#", "--id", "reader", "--count", "2"));
        Assert.Equal(["--three"], await _rig.RunAsync("sub", "a.#", "--id", "reader", "--count", "1"));
        await _rig.RunAsync("sub", "a.#", "--id", "reader", "--unsubscribe");
        Assert.Contains("No queues.", await _rig.RunAsync("status"));
    }

    [Fact]
    public async Task Copies_without_an_id_take_a_slot_each_and_one_flush_sends_what_all_left()
    {
        Haraka broker = await _rig.StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        await broker.KillAsync();
        Haraka[] copies =
            [.. Enumerable.Range(0, 3).Select(_ => _rig.Start("pub", "t", "--lines", "--broker", _rig.Address, "--timeout", "0"))];
        await Eventually.Until(
            () => Directory.GetFiles(_rig.Folder.Root, "identity", SearchOption.AllDirectories).Length >= 4, "each had a folder");

        foreach ((int index, Haraka copy) in copies.Index())
        {
            await copy.Input.WriteLineAsync($"copy {index}");
            copy.Input.Close();
            Assert.Equal(3, await copy.ExitAsync());
            Assert.Contains($"Saved but not confirmed, 1 message(s): no broker answered at {_rig.Address}", copy.Errors);
        }

        await _rig.StartBrokerAsync();
        await _rig.RunAsync("flush");
        Assert.Equal(["copy 0", "copy 1", "copy 2"], (await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "3")).Order());
    }

    [Fact]
    public async Task A_retained_value_reaches_a_later_subscriber_and_an_empty_one_clears_it()
    {
        await _rig.StartBrokerAsync();
        await _rig.RunAsync("pub", "state.a", "gone", "--retain");
        await _rig.RunAsync("pub", "state.b", "kept", "--retain");
        await _rig.RunAsync("pub", "state.a", "", "--retain");

        Assert.Equal(["kept"], await _rig.RunAsync("sub", "state.*", "--count", "1"));
    }

    [Fact]
    public async Task Sub_does_not_acknowledge_into_a_closed_pipe()
    {
        await _rig.StartBrokerAsync();
        Haraka subscriber = _rig.Own(new Haraka(_rig.Folder, ["sub", "t", "--id", "reader", "--broker", _rig.Address], readOutput: false));
        await subscriber.UntilAsync(it => it.Errors.Contains("subscribed"), "it had subscribed");
        subscriber.RawOutput.Close();

        await _rig.RunAsync("pub", "t", "unread");

        Assert.Equal(1, await subscriber.ExitAsync());
        Assert.Equal(["unread"], await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "1"));
    }

    [Fact]
    public async Task A_garbage_datagram_is_counted_and_dropped()
    {
        await _rig.StartBrokerAsync();
        using var socket = new UdpClient(new IPEndPoint(IPAddress.Loopback, 0));

        foreach (int length in new[] { 0, 1, 100, 9000 })
            await socket.SendAsync(new byte[length], new IPEndPoint(IPAddress.Loopback, _rig.Port));

        Assert.Equal(4, (await _rig.StatusAsync()).GetProperty("datagrams").GetProperty("dropped").GetInt32());
    }

    [Fact]
    public async Task A_port_in_use_and_a_locked_or_unwritable_folder_are_named()
    {
        await _rig.StartBrokerAsync();
        await _rig.StartSubscriberAsync("t", "--broker", _rig.Address, "--data", "client");
        await File.WriteAllTextAsync(_rig.Folder["file"], "");

        Assert.Contains(
            $"{_rig.Address}: the UDP port is in use", await _rig.FailAsync(1, "broker", "--listen", _rig.Address, "--data", "other"));
        Assert.Contains("broker' is locked", await _rig.FailAsync(1, "broker", "--listen", "127.0.0.1:0", "--data", "broker"));
        Assert.Contains("Cannot use the data folder", await _rig.FailAsync(1, "broker", "--listen", "127.0.0.1:0", "--data", "file/data"));
        Assert.Contains("client' is locked", await _rig.FailAsync(1, "pub", "t", "x", "--broker", _rig.Address, "--data", "client"));
        Assert.Contains(
            "Cannot use the data folder", await _rig.FailAsync(1, "pub", "t", "x", "--broker", _rig.Address, "--data", "file/data"));
    }

    [Fact]
    public async Task An_oversized_file_is_refused()
    {
        await File.WriteAllBytesAsync(_rig.Folder["large"], new byte[(16 * 1024 * 1024) + 1]);

        Assert.Contains("limit of 16 MiB", await _rig.FailAsync(1, "pub", "t", "--file", "large", "--broker", _rig.Address));
    }

    [Theory]
    [InlineData(2, "wildcard", "pub", "a.*", "x")]
    [InlineData(2, "exactly one of", "pub", "a")]
    [InlineData(2, "no option '--line'", "pub", "a", "--line")]
    [InlineData(2, "--timeout is 'soon'", "pub", "a", "x", "--timeout", "soon")]
    [InlineData(2, "Write 'a.#'", "sub", "a/#")]
    [InlineData(2, "'publish' is not expected", "publish")]
    [InlineData(3, "No broker answered at 127.0.0.1:", "status", "--timeout", "0.2")]
    [InlineData(3, "Timed out before the subscription", "sub", "a", "--timeout", "0.2")]
    public async Task A_mistake_gets_one_line_and_its_exit_code(int code, string words, params string[] arguments) =>
        Assert.Contains(words, await _rig.FailAsync(code, [.. arguments, "--broker", _rig.Address]));

    [Fact]
    public async Task Flags_override_the_environment_which_overrides_the_file()
    {
        Directory.CreateDirectory(_rig.Folder["etc"]);
        await File.WriteAllTextAsync(_rig.Folder["etc/broker.json"], """{ "Name": "file", "Listen": "bad", "DataDirectory": "beside" }""");

        Haraka broker = _rig.Own(new Haraka(
            _rig.Folder,
            ["broker", "--config", "etc/broker.json", "--listen", _rig.Address],
            new() { ["HARAKA_NAME"] = "environment", ["HARAKA_LISTEN"] = "worse" }));

        await broker.UntilAsync(it => it.Output.Length > 0, "it was ready");
        Assert.Contains($"'environment' ready on {_rig.Address}", broker.Output[0]);
        Assert.True(Directory.Exists(_rig.Folder["etc/beside/log"]));
    }

    [Theory]
    [InlineData("""{ "Lisen": "127.0.0.1:1" }""", "Unknown setting 'Lisen'")]
    [InlineData("""{ "Listen": "nowhere" }""", "Listen is 'nowhere'")]
    [InlineData("""{ "Listen": "0.0.0.0:1" }""", "AllowAnonymous")]
    [InlineData("""{ "MaxDiskBytes": 5 }""", "MaxDiskBytes is 5")]
    public async Task A_bad_setting_stops_the_start_and_is_named(string json, string words)
    {
        await File.WriteAllTextAsync(_rig.Folder["broker.json"], json);

        Assert.Contains(words, await _rig.FailAsync(2, "broker", "--config", "broker.json"));
        Assert.False(Directory.Exists(_rig.Folder["data"]));
    }

    public void Dispose() => _rig.Dispose();
}
