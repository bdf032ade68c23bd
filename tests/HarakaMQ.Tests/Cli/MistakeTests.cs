using System.Text.Json;
using HarakaMQ.Client;

namespace HarakaMQ.Tests.Cli;

/// <summary>An operator puts mistakes right with the command.</summary>
public sealed class MistakeTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    public void Dispose() => _rig.Dispose();

    [Fact]
    public async Task Readings_that_were_saved_under_a_mistyped_key_arrive_under_the_corrected_one()
    {
        string[] readings = ProcessRig.Numbers(0, 1000);
        string wrong = Keys.Issue("truck", ["truck.#"], []);
        Haraka offline = _rig.Start("pub", "trucks.1", "--lines", "--broker", _rig.Address, "--key", wrong, "--timeout", "0");
        await offline.Input.WriteLineAsync(string.Join('\n', readings));
        offline.Input.Close();
        Assert.Equal(3, await offline.ExitAsync());
        Haraka broker = await StartBrokerAsync();
        Haraka reader = await _rig.StartSubscriberAsync("trucks.#", "--broker", _rig.Address, "--count", "1000");

        Assert.Contains("refused 1000 command(s) of an earlier run", await ErrorsAsync(1, "flush", "--key", wrong));
        await broker.UntilAsync(it => it.Errors.Contains("Refused 1000 command(s) of the client 'truck/"), "it logged the refusal");
        Assert.Contains("Sending 1000 message(s) again", await ErrorsAsync(0, "flush", "--key", Keys.Issue("truck", ["trucks.#"], [])));

        Assert.Equal(0, await reader.ExitAsync());
        Assert.Equal(readings, reader.Output);
        await ErrorsAsync(1, "pub", "trucks.1", "unwanted", "--key", wrong);
        Assert.Contains("Discarded 1 message(s)", await ErrorsAsync(0, "flush", "--key", wrong, "--discard-refused"));
    }

    [Fact]
    public async Task Swapped_arguments_and_a_mistyped_folder_are_named()
    {
        Assert.Contains("looks like an address", await ErrorsAsync(2, "member", "add", "127.0.0.1:11103", "d"));
        Assert.Contains("There is no folder", await _rig.FailAsync(2, "verify", _rig.Folder["munday"]));
    }

    [Fact]
    public async Task A_backlog_under_an_old_key_name_or_address_is_named_and_can_be_sent()
    {
        await StartBrokerAsync();
        Haraka reader = await _rig.StartSubscriberAsync("t", "--broker", _rig.Address, "--count", "1");
        string[] oldSettings = ["--broker", $"127.0.0.1:{Ports.Reserve()}", "--key", Keys.Issue("old", ["t"], [])];
        await _rig.FailAsync(3, ["pub", "t", "stranded", "--id", "truck", "--timeout", "0", .. oldSettings]);

        Assert.Contains("another client id", await ErrorsAsync(0, "flush"));
        string warning = (await ErrorsAsync(0, "flush", "--id", "truck")).Split('\n').Single(line => line.Contains("1 unsent message(s)"));
        await ErrorsAsync(0, "flush", "--data", warning.Split('\'')[1]);

        Assert.Equal((0, "stranded"), (await reader.ExitAsync(), reader.Output.Single()));
        Assert.DoesNotContain("unsent", await ErrorsAsync(0, "flush", "--id", "truck"));
    }

    [Fact]
    public async Task Keys_clients_and_parked_messages_are_listed_and_put_right()
    {
        await StartBrokerAsync();
        string key = Keys.Issue("ops", ["t"], ["#"]);
        var factory = new ConnectionFactory
        {
            Port = _rig.Port,
            ClientId = "in",
            AccessKey = key,
            InMemoryOutbox = true,
            HandlerAttempts = 1,
        };
        await using (IConnection connection = await factory.CreateConnectionAsync(["127.0.0.1"]))
        {
            var parked = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            connection.WarningAsync += (_, _) => Task.FromResult(parked.TrySetResult());
            IChannel channel = await connection.CreateChannelAsync();
            await channel.SubscribeAsync("t", void (_) => throw new FormatException("Not \e[2Ja number."));
            await channel.PublishAsync("t", "nine");
            await parked.Task.InTime();
            await channel.WaitForConfirmsAsync().InTime();
        }

        string peek = string.Join('\n', await RunAsync("queue", "peek", "ops/in:t"));
        Assert.Contains("    nine\n    ! System.FormatException: Not \\x1b[2Ja number.", peek);
        Assert.StartsWith("Returned 1 message(s)", (await RunAsync("queue", "redrive", "parked.ops/in")).Single());
        Assert.Contains(
            "subscription to 't' from an earlier run", await ErrorsAsync(0, "sub", "u", "--id", "in", "--key", key, "--count", "0"));

        string id = JsonElement.Parse((await RunAsync("client", "list", "ops/", "--json")).Single())[0].Text("keyId");
        Haraka shown = _rig.Start("key", "id", "--key", key);
        Assert.Equal((0, id), (await shown.ExitAsync(), shown.Output.Single()));
        await RunAsync("key", "revoke", "--id", id.ToUpperInvariant());
        Assert.Equal($"{id}  ops", (await RunAsync("key", "revoked"))[1]);
        Assert.Matches($"^revoked .* 1  127.0.0.1:.* {id}  haraka  ops/in$", (await RunAsync("client", "list"))[1]);
        Assert.Contains("the key still works", (await RunAsync("key", "revoke", "0123456789abcdef")).Single());
        await RunAsync("key", "revoke", "ops");
        Assert.Contains("but for those revoked by id", (await RunAsync("key", "revoke", "ops", "--undo")).Single());
        Assert.Contains("2 subscription(s) and their 1 message(s)", (await RunAsync("client", "forget", "ops/in")).Single());
    }

    [Fact]
    public async Task What_pub_does_not_call_unsaved_under_a_revoked_key_arrives_later()
    {
        await StartBrokerAsync();
        Haraka reader = await _rig.StartSubscriberAsync("t", "--broker", _rig.Address);
        string revoked = Keys.Issue("truck", ["t"], []);
        await RunAsync("key", "revoke", "truck");
        List<string> saved = [];
        foreach (string body in ProcessRig.Numbers(0, 4))
        {
            if (!(await ErrorsAsync(1, "pub", "t", body, "--id", "truck", "--key", revoked)).Contains("was not saved"))
                saved.Add(body);
        }

        await RunAsync("key", "revoke", "truck", "--undo");
        await RunAsync("pub", "t", "last", "--id", "truck", "--key", revoked);

        await reader.UntilAsync(it => it.Output.Contains("last"), "all had arrived");
        Assert.Equal([.. saved, "last"], reader.Output);
    }

    [Theory]
    [InlineData("give a NAME or --id KEYID")]
    [InlineData("16 hexadecimal digits", "--id", "12345")]
    [InlineData("not both", "ops", "--id", "0123456789abcdef")]
    [InlineData("not both", "ops", "--id", "0123456789abcde")]
    [InlineData("not both", "ops", "--id", "0x0123456789abcdef")]
    [InlineData("needs the NAME", "--id", "0123456789abcdef", "--delete-queues")]
    public async Task A_revocation_that_could_be_misread_is_refused(string words, params string[] arguments) =>
        Assert.Contains(words, await _rig.FailAsync(2, ["key", "revoke", .. arguments, "--broker", _rig.Address]));

    private Task<Haraka> StartBrokerAsync()
    {
        _rig.Variables["HARAKA_KEY"] = Keys.Admin;
        return _rig.StartBrokerAsync("--secret", Keys.WriteSecret(_rig.Folder));
    }

    private Task<string[]> RunAsync(params string[] command) => _rig.RunAsync([.. command, "--broker", _rig.Address]);

    private async Task<string> ErrorsAsync(int code, params string[] command)
    {
        Haraka process = _rig.Start([.. command, "--broker", _rig.Address]);
        Assert.True(await process.ExitAsync() == code, process.Errors);
        return process.Errors;
    }
}
