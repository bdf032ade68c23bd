using HarakaMQ.Upgrade.Rigs;

namespace HarakaMQ.Upgrade;

/// <summary>What release 1 left on disk opens whole.</summary>
public sealed class FolderTests : IDisposable
{
    private const int Batch = 3000;
    private const int Rejected = 5;
    private const int Held = 20;

    private readonly Site _site = new();

    public void Dispose() => _site.Dispose();

    [Theory]
    [InlineData(false, false)]
    [InlineData(false, true)]
    [InlineData(true, false)]
    [InlineData(true, true)]
    public async Task A_release_1_broker_folder_opens_whole(bool wasKilled, bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(Release.One);
        var broker = new Broker(_site, "solo");
        Client Start(Release release, string id) => new(_site, release, id, [broker], sleeps: id == "worker");

        // The restart takes a checkpoint, so a killed broker leaves state of each kind both there and in the log after it.
        await broker.StartAsync(Release.One);
        await Start(Release.One, "display").FinishAsync("subscribe fleet.#", "declare jobs", "confirm");
        await Start(Release.One, "sensor").FinishAsync($"publish 0 {Batch}", "confirm");
        Client worker = Start(Release.One, "worker");
        await worker.DoAsync($"reject jobs {Rejected}", $"hold jobs {Held / 2}", "confirm");
        await RetainAndRevokeAsync(broker, "first");
        await broker.StopAsync();
        await broker.StartAsync(Release.One);
        await Start(Release.One, "sensor").FinishAsync($"publish {Batch} {Batch}", "confirm");
        await worker.DoAsync($"hold jobs {Held / 2}", "confirm");
        await worker.Process.KillAsync();
        await RetainAndRevokeAsync(broker, "second");
        Status before = await broker.StatusAsync();
        await broker.StopAsync(wasKilled);

        await _site.RunAsync(Release.Current, "verify", broker.Folder);
        await broker.StartAsync(Release.Current);

        Status after = await broker.StatusAsync();
        Assert.Equal(before.Queues, after.Queues);
        Assert.Equal(Held, after.Queue("jobs").Unacked);
        Assert.Equal(2, after.Retained);
        Assert.Equal(["first", "second"], (await broker.RunAsync(Release.Current, "sub", "state.*", "--count", "2")).Order());
        if (hasKeys)
            await AssertRevokedAsync(broker, "first", "second");

        // New messages show that the bindings are there, and new rejections that the queue's settings and the exchange are.
        await Start(Release.Current, "sensor").FinishAsync($"publish {2 * Batch} {Batch}", "confirm");
        Client display = Start(Release.Current, "display");
        await display.DoAsync("subscribe fleet.#");
        Assert.Equal(Arrival.Range("sensor", 0, 3 * Batch), await display.CollectAsync(3 * Batch));

        worker = Start(Release.Current, "worker");
        await worker.DoAsync($"reject jobs {Rejected}", "consume jobs");
        Arrival[] jobs = await worker.CollectAsync((3 * Batch) - (2 * Rejected));
        Assert.Equal(
            Arrival.Range("sensor", 0, 3 * Batch).Skip(2 * Rejected).Select(it => it with { IsRedelivered = it.Number < Rejected + Held }),
            jobs);

        Client auditor = Start(Release.Current, "auditor");
        await auditor.DoAsync("consume rejected");
        Assert.Equal(Arrival.Range("sensor", 0, 2 * Rejected), await auditor.CollectAsync(2 * Rejected));
        Assert.All((await broker.StatusAsync()).Queues, queue => Assert.Equal(0, queue.Ready + queue.Unacked));
        await broker.StopAsync();
    }

    [Theory]
    [InlineData(Release.One, true)]
    [InlineData(Release.Current, false)]
    public async Task A_release_1_outbox_is_sent_whole(Release brokerRelease, bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(Release.One);
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(Release.One);
        await new Client(_site, Release.One, "display", [broker]).FinishAsync("subscribe fleet.#", "confirm");

        // The outbox ends up with confirmed messages, unsent ones of a run that closed, and unsent ones of a run that was killed.
        var sensor = new Client(_site, Release.One, "sensor", [broker]);
        await sensor.DoAsync($"publish 0 {Batch}", "confirm");
        await broker.StopAsync();
        await sensor.FinishAsync($"publish {Batch} {Batch}");
        sensor = new Client(_site, Release.One, "sensor", [broker]);
        await sensor.DoAsync($"publish {2 * Batch} {Batch}");
        await sensor.Process.KillAsync();

        await broker.StartAsync(brokerRelease);
        await new Client(_site, Release.Current, "sensor", [broker]).FinishAsync($"publish {3 * Batch} {Batch}", "confirm");

        var display = new Client(_site, Release.Current, "display", [broker]);
        await display.DoAsync("subscribe fleet.#");
        Assert.Equal(Arrival.Range("sensor", 0, 4 * Batch), await display.CollectAsync(4 * Batch));
    }

    [Fact]
    public async Task A_release_1_folder_grows_into_a_cluster_and_is_backed_up()
    {
        var cluster = new Cluster(_site);
        (Broker seed, Broker restored) = (cluster.Members[1], new Broker(_site, "restored"));
        await seed.StartAsync(Release.One);
        await new Client(_site, Release.One, "display", [seed]).FinishAsync("subscribe fleet.#", "confirm");
        var sensor = new Client(_site, Release.One, "sensor", [seed]);
        await sensor.DoAsync($"publish 0 {Batch}", "confirm", $"publish {Batch} {Batch}");
        Child refused = _site.Start(Release.Current, Child.Haraka, seed.Addressing("backup", restored.Folder));
        Assert.Equal(1, await refused.ExitAsync());
        Assert.Contains("release 1", refused.Errors, StringComparison.Ordinal);
        await seed.StopAsync(kills: true);

        await cluster.StartAsync(Release.Current, Release.Current, Release.Current);
        await sensor.FinishAsync($"publish {2 * Batch} {Batch}", "confirm");
        await cluster.Members[0].RunAsync(Release.Current, "backup", restored.Folder);

        await restored.StartAsync(Release.Current);
        foreach (Broker broker in (Broker[])[restored, cluster.Members[2]])
        {
            var display = new Client(_site, Release.One, "display", [broker]);
            await display.DoAsync("subscribe fleet.#");
            Assert.Equal(Arrival.Range("sensor", 0, 3 * Batch), await display.CollectAsync(3 * Batch));
            await restored.Process.KillAsync();
        }
    }

    [Fact]
    public async Task What_a_release_1_command_left_in_its_default_outbox_is_flushed()
    {
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(Release.One);
        await broker.RunAsync(Release.One, "sub", "door", "--id", "display", "--count", "0");
        await broker.StopAsync();
        Child offline = _site.Start(Release.One, Child.Haraka, broker.Addressing("pub", "door", "open", "--timeout", "1"));
        Assert.Equal(3, await offline.ExitAsync());

        await broker.StartAsync(Release.Current);
        await broker.RunAsync(Release.Current, "flush");

        Assert.Equal(["open"], await broker.RunAsync(Release.Current, "sub", "door", "--id", "display", "--count", "1"));
    }

    private async Task RetainAndRevokeAsync(Broker broker, string name)
    {
        await broker.RunAsync(Release.One, "pub", $"state.{name}", name, "--retain");
        if (_site.Key is not null)
            await broker.RunAsync(Release.One, "key", "revoke", name);
    }

    private async Task AssertRevokedAsync(Broker broker, params string[] names)
    {
        foreach (string name in names)
        {
            string key = await _site.IssueAsync(Release.One, name);
            Child refused = _site.Start(Release.Current, Child.Haraka, "pub", "door", "open", "--broker", broker.Address, "--key", key);
            Assert.Equal(1, await refused.ExitAsync());
            Assert.Contains("revoked", refused.Errors, StringComparison.Ordinal);
        }
    }
}
