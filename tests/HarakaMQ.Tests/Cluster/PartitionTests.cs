using System.Text.Json;

namespace HarakaMQ.Tests.Cluster;

/// <summary>Real processes on three hosts of their own, with nftables between them.</summary>
public sealed class PartitionTests : IDisposable
{
    private static readonly int[] Hosts = [1, 2, 3];

    private readonly ProcessRig _rig = new();
    private readonly Namespaces _network;

    public PartitionTests()
    {
        Assert.SkipUnless(
            Environment.GetEnvironmentVariable("REQUIRE_NAMESPACES") is not null || Namespaces.AreAvailable,
            "It needs Linux with user namespaces, iproute2 and nftables.");
        _network = new Namespaces();
        foreach (int host in Hosts)
        {
            File.WriteAllText(_rig.Folder[$"{host}.json"], JsonSerializer.Serialize(new
            {
                Name = $"{host}",
                DataDirectory = $"data-{host}",
                AllowAnonymous = true,
                Cluster = new { Members = Hosts.Select(member => new { Name = $"{member}", Address = Namespaces.IpOf(member) }) },
            }));
            Start(_network.Enter(host), "broker", "--config", $"{host}.json");
        }
    }

    [Fact]
    public async Task Cutting_the_master_off_both_ways_and_one_way_loses_and_repeats_nothing()
    {
        string first = Namespaces.IpOf(await MasterAsync());
        Haraka subscriber = await SubscribeAsync(_network.Router, "--broker", first, "--id", "reader");
        Haraka publisher = Start(_network.Router, "pub", "t", "--lines", "--broker", first, "--timeout", "110");
        Action<int>[] cuts = [Isolate, _network.DropFrom, _network.DropTo];

        foreach ((int round, Action<int> cut) in cuts.Index())
        {
            int master = await MasterAsync();
            await publisher.Input.WriteLineAsync(string.Join('\n', ProcessRig.Numbers(round * 4000, 2000)));
            await subscriber.UntilAsync(it => it.Output.Length > round * 4000, "this part began to arrive");
            cut(master);
            await publisher.Input.WriteLineAsync(string.Join('\n', ProcessRig.Numbers((round * 4000) + 2000, 2000)));
            await subscriber.UntilAsync(it => it.Output.Length >= (round + 1) * 4000, "the majority went on");
            _network.Heal();
        }

        await MasterAsync();
        await publisher.Input.WriteLineAsync("end");
        publisher.Input.Close();
        Assert.Equal(0, await publisher.ExitAsync());
        await subscriber.UntilAsync(it => it.Output.Contains("end"), "the end came");
        Assert.Equal([.. ProcessRig.Numbers(0, 12_000), "end"], subscriber.Output);
    }

    [Fact]
    public async Task A_broker_that_is_cut_off_shows_publishes_as_tentative_and_commits_them_when_it_rejoins()
    {
        int alone = await MasterAsync();
        Haraka committed = await SubscribeAsync(_network.Router, "--broker", Namespaces.IpOf((alone % 3) + 1), "--id", "reader");
        Isolate(alone);
        Haraka tentative = await SubscribeAsync(_network.Enter(alone), "--broker", Namespaces.IpOf(alone), "--tentative");

        Haraka publisher = Start(_network.Enter(alone), "pub", "t", "stranded", "--broker", Namespaces.IpOf(alone), "--timeout", "110");
        await tentative.UntilAsync(it => it.Output.Contains("stranded"), "it was shown");
        await publisher.UntilAsync(it => it.Errors.Contains("cut off"), "the publisher was told");
        await publisher.KillAsync();
        Assert.Empty(committed.Output);

        _network.Heal();
        await committed.UntilAsync(it => it.Output.Contains("stranded"), "it was committed without its publisher");
        Assert.Equal(
            0, await Start(_network.Router, "pub", "t", "end", "--broker", Namespaces.IpOf(alone), "--timeout", "110").ExitAsync());
        foreach (Haraka subscriber in new[] { committed, tentative })
        {
            await subscriber.UntilAsync(it => it.Output.Contains("end"), "the end came");
            Assert.Equal(["stranded", "end"], subscriber.Output);
        }
    }

    public void Dispose()
    {
        _rig.Dispose();
        _network.Dispose();
    }

    private void Isolate(int host)
    {
        _network.DropFrom(host);
        _network.DropTo(host);
    }

    private Haraka Start(string[] where, params string[] arguments) => _rig.Own(new Haraka(_rig.Folder, arguments, launcher: where));

    private async Task<Haraka> SubscribeAsync(string[] where, params string[] arguments)
    {
        Haraka subscriber = Start(where, ["sub", "t", .. arguments]);
        await subscriber.UntilAsync(it => it.Errors.Contains("subscribed"), "it had subscribed");
        return subscriber;
    }

    /// <summary>Waits until the first host sees a master and two followers.</summary>
    private async Task<int> MasterAsync()
    {
        JsonElement view = default;
        await Eventually.Until(
            async () =>
            {
                Haraka status = Start(_network.Router, "status", "--json", "--broker", Namespaces.IpOf(1), "--timeout", "100");
                Assert.Equal(0, await status.ExitAsync());
                view = JsonElement.Parse(status.Output[0]);
                return view.GetProperty("members").EnumerateArray().All(it => it.GetProperty("state").GetString() is "master" or "follower")
                    && view.GetProperty("master").GetString() is not null;
            },
            "the cluster was whole");
        return int.Parse(view.GetProperty("master").GetString(), System.Globalization.CultureInfo.InvariantCulture);
    }
}
