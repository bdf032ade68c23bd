
namespace HarakaMQ.Tests.Security;

/// <summary>Secrets and keys from the shell, with real processes.</summary>
public sealed class KeyCommandTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    [Fact]
    public async Task Without_the_right_key_nothing_gets_in_or_out_the_cause_is_named_and_the_outbox_is_kept()
    {
        await LocalAsync("key", "init", "secret");
        await LocalAsync("key", "init", "foreign");
        string key = await LocalAsync("key", "issue", "sensor", "--secret", "secret", "--publish", "t", "--subscribe", "t");
        string foreign = await LocalAsync("key", "issue", "sensor", "--secret", "foreign", "--publish", "t", "--admin");
        Haraka broker = await _rig.StartBrokerAsync("--secret", "secret");
        Haraka subscriber = await _rig.StartSubscriberAsync("t", "--broker", _rig.Address, "--key", key);

        string[] errors = await Task.WhenAll(
            FailAsync("pub", "t", "kept", "--data", "outbox"), FailAsync("sub", "t"), FailAsync("status"),
            FailAsync("pub", "t", "foreign", "--key", foreign, "--data", "other"), FailAsync("status", "--key", foreign),
            FailAsync("status", "--key", key), FailAsync("member", "remove", "a", "--key", key),
                FailAsync("key", "revoke", "x", "--key", key),
            FailAsync("pub", "u", "forbidden", "--key", key, "--data", "third"), FailAsync("sub", "#", "--key", key, "--data", "fourth"));

        Assert.All(errors[..3], error => Assert.Contains("needs an access key", error));
        Assert.All(errors[3..5], error => Assert.Contains("does not know this access key", error));
        Assert.All(errors[5..8], error => Assert.Contains("lacks the admin right", error));
        Assert.All(errors[8..], error => Assert.Contains("ACCESS_REFUSED", error));
        await _rig.RunAsync("pub", "t", "end", "--data", "outbox", "--key", key);
        await subscriber.UntilAsync(it => it.Output.Contains("end"), "the end came");
        Assert.Equal(["kept", "end"], subscriber.Output);

        // Also where a key or the secret is typed in the wrong place.
        string secret = File.ReadAllLines(_rig.Folder["secret"])[1];
        string shown = string.Concat([
            .. errors, broker.Errors, .. broker.Output, await _rig.FailAsync(2, "status", key),
                await _rig.FailAsync(2, "status", "--key", secret),
            await _rig.FailAsync(2, "broker", "--secret", secret)]);
        Assert.All([key, foreign, secret], text => Assert.DoesNotContain(text[^20..], shown));
    }

    [Fact]
    public async Task A_client_with_a_key_never_talks_to_a_broker_without_a_secret()
    {
        await _rig.StartBrokerAsync();

        Assert.Contains("has no secret", await FailAsync("pub", "t", "x", "--key", Keys.Admin));
        Assert.Equal(0, (await _rig.StatusAsync()).GetProperty("clients").GetInt32());
    }

    [Fact]
    public async Task A_revocation_ends_live_sessions_on_every_broker_outlasts_a_restart_and_can_be_undone()
    {
        await using ClusterRig rig = await ClusterRig.StartAsync();
        string key = Keys.Issue("stolen", ["t"], ["t"]);
        Haraka[] subscribers = await Task.WhenAll(rig.Members.Select(member =>
            rig.Processes.StartSubscriberAsync("t", "--broker", member.Address, "--key", key, "--id", member.Name)));
        string[] at = ["--broker", rig.Members[1].Address, "--timeout", "100"];

        await rig.Processes.RunAsync(["key", "revoke", "stolen", "--broker", rig.Members[0].Address]);

        foreach (Haraka subscriber in subscribers)
        {
            Assert.Equal(1, await subscriber.ExitAsync());
            Assert.Contains("'stolen' has been revoked", subscriber.Errors);
        }

        await Task.WhenAll(rig.Members.Select(member => member.Process.TerminateAsync()));
        await Task.WhenAll(rig.Members.Select(rig.StartAsync));
        Haraka reader = await rig.Processes.StartSubscriberAsync(["t", .. at]);
        Assert.Contains("has been revoked", await rig.Processes.FailAsync(1, ["pub", "t", "held back", "--key", key, .. at]));
        await rig.Processes.RunAsync(["pub", "t", "before", "--id", "backend", .. at]);
        await rig.Processes.RunAsync(["key", "revoke", "stolen", "--undo", .. at]);
        await rig.Processes.RunAsync(["flush", "--key", key, .. at]);
        await reader.UntilAsync(it => it.Output.Length == 2, "both came");
        Assert.Equal(["before", "held back"], reader.Output);
    }

    [Fact]
    public async Task Secrets_and_data_folders_are_for_their_owner_alone_and_a_secret_is_never_overwritten()
    {
        Directory.CreateDirectory(_rig.Folder["broker"]);
        await LocalAsync("key", "init", "secret");
        await LocalAsync("key", "rotate", "secret");
        Assert.Contains(
            "looks like a mistake", await _rig.FailAsync(2, "key", "issue", "a", "--secret", "secret", "--publish", "queues:a"));
        Assert.Contains("exists", await _rig.FailAsync(1, "key", "init", "secret"));
        await _rig.StartBrokerAsync("--secret", "secret");
        await _rig.RunAsync(
            "pub", "t", "x", "--data", "outbox", "--key", await LocalAsync("key", "issue", "a", "--secret", "secret", "--publish", "t"));

        if (!OperatingSystem.IsWindows())
        {
            foreach (string path in new[] { "secret", "broker", "outbox" })
                Assert.Equal(0, (int)File.GetUnixFileMode(_rig.Folder[path]) & 0b000_111_111);
        }
    }

    [Fact]
    public async Task Listening_beyond_loopback_without_a_secret_is_refused_with_the_two_commands()
    {
        string error = await _rig.FailAsync(2, "broker", "--listen", $"0.0.0.0:{_rig.Port}");

        Assert.All(["haraka key init", "haraka key issue", "AllowAnonymous"], words => Assert.Contains(words, error));
    }

    public void Dispose() => _rig.Dispose();

    private async Task<string> LocalAsync(params string[] arguments)
    {
        Haraka process = _rig.Start(arguments);
        Assert.True(await process.ExitAsync() == 0, process.Errors);
        return Assert.Single(process.Output);
    }

    // The timeout outlasts the rig's patience, so that only a refusal can end the command.
    private async Task<string> FailAsync(params string[] arguments)
    {
        Haraka process = _rig.Start([.. arguments, "--broker", _rig.Address, "--timeout", "1000"]);
        Assert.True(await process.ExitAsync() == 1, process.Errors);
        Assert.InRange(process.Errors.Split('\n').Length, 1, 2);
        return process.Errors;
    }
}
