using HarakaMQ.Upgrade.Rigs;

namespace HarakaMQ.Upgrade;

/// <summary>Clients and commands of one release use a broker of the other.</summary>
public sealed class ClientTests : IDisposable
{
    private readonly Site _site = new();

    public void Dispose() => _site.Dispose();

    [Theory]
    [InlineData(Release.One, false)]
    [InlineData(Release.One, true)]
    [InlineData(Release.Current, false)]
    [InlineData(Release.Current, true)]
    public async Task Clients_of_both_releases_get_each_message_once_and_in_order(Release brokerRelease, bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(Other(brokerRelease));
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(brokerRelease);
        var fleet = new Fleet(_site, [broker]);
        await fleet.StartAsync();

        await broker.StopAsync(kills: true);
        await broker.StartAsync(brokerRelease);
        await fleet.FlowAsync();

        await fleet.FinishAsync();
        await broker.StopAsync();
    }

    [Theory]
    [InlineData(Release.One, false)]
    [InlineData(Release.One, true)]
    [InlineData(Release.Current, false)]
    [InlineData(Release.Current, true)]
    public async Task The_commands_of_one_release_work_on_a_broker_of_the_other(Release commands, bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(commands);
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(Other(commands));
        Task<string[]> RunAsync(params string[] command) => broker.RunAsync(commands, command);
        string queue = hasKeys ? "fleet/display:door.*" : "display:door.*";
        string[] lines = [.. Enumerable.Range(0, 2000).Select(number => $"line {number}")];

        await RunAsync("sub", "door.*", "--id", "display", "--count", "0");
        Child publisher = _site.Start(commands, Child.Haraka, broker.Addressing("pub", "door.log", "--lines"));
        await publisher.Input.WriteLineAsync(string.Join('\n', lines));
        publisher.Input.Close();
        await publisher.SucceedAsync();
        Assert.Equal(lines[..1500], await RunAsync("sub", "door.*", "--id", "display", "--count", "1500"));
        Assert.Equal(lines[1500..], await RunAsync("sub", "door.*", "--id", "display", "--count", "500"));

        await RunAsync("pub", "door.state", "open", "--retain");
        Assert.Equal(["open"], await RunAsync("sub", "door.state", "--count", "1"));
        Assert.Equal(1, Status.Parse(await RunAsync("status", "--json")).Queue(queue).Ready);
        Assert.Contains(queue, string.Concat(await RunAsync("status")), StringComparison.Ordinal);
        Assert.Contains(queue, string.Concat(await RunAsync("queue", "list")), StringComparison.Ordinal);

        await RunAsync("queue", "purge", queue);
        Assert.Equal(0, (await broker.StatusAsync()).Queue(queue).Ready);
        await RunAsync("queue", "delete", queue);
        if (hasKeys)
            await RunAsync("key", "revoke", "thief");
        Status status = await broker.StatusAsync();
        Assert.DoesNotContain(status.Queues, it => it.Name == queue);
        Assert.Equal(hasKeys ? 1 : 0, status.Revoked);
    }

    [Fact]
    public async Task A_broker_of_release_1_carries_headers_and_is_named_as_too_old_for_the_rest()
    {
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(Release.One);
        await broker.RunAsync(Release.Current, "pub", "t", "x", "--retain", "--header", "unit=kg");
        string line = Assert.Single(await broker.RunAsync(Release.Current, "sub", "t", "--json", "--count", "1"));
        Assert.Contains("""
            "id":null,"publisher":null,"time":null,"headers":{"unit":"kg"}
            """, line, StringComparison.Ordinal);

        string[] tooNew =
        [
            "sub t --group g", "sub t --since 1h", "pub t x --valid-for 1h", "pub t x --at-most-once", "request t",
            "history keep t --for 1d",
        ];
        foreach (string command in tooNew)
        {
            Child child = _site.Start(Release.Current, Child.Haraka, broker.Addressing([.. command.Split(' '), "--timeout", "100"]));
            Assert.True(await child.ExitAsync() == 1, child.ToString());
            Assert.Matches("Upgrade|too old", child.Errors);
        }
    }

    private static Release Other(Release release) => release == Release.One ? Release.Current : Release.One;
}
