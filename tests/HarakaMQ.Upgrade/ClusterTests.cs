using HarakaMQ.Upgrade.Rigs;

namespace HarakaMQ.Upgrade;

/// <summary>Members of both releases act as one cluster.</summary>
public sealed class ClusterTests : IDisposable
{
    private readonly Site _site = new();

    public void Dispose() => _site.Dispose();

    [Theory]
    [InlineData(false, false)]
    [InlineData(true, true)]
    public async Task A_cluster_is_upgraded_member_by_member_under_load(bool killsMasterFirst, bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(Release.One);
        var cluster = new Cluster(_site);
        await cluster.StartAsync(Release.One, Release.One, Release.One);
        var fleet = new Fleet(_site, cluster.Members);
        await fleet.StartAsync();

        // The manual's way is a clean stop, with the master last. The worst is to kill whichever is master.
        while (cluster.Members.Where(member => member.Release == Release.One).ToArray() is [_, ..] left)
        {
            Broker master = await cluster.FindMasterAsync();
            Broker next = left.FirstOrDefault(member => (member == master) == killsMasterFirst) ?? left[0];
            await next.StopAsync(kills: killsMasterFirst);
            await fleet.FlowAsync();
            await cluster.RejoinAsync(next, Release.Current);
            await fleet.FlowAsync();
        }

        await fleet.FinishAsync();
        await cluster.UntilAgreedAsync();
        Assert.All(cluster.Members, member => member.AssertFoundNoDamage());
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task Members_go_back_to_release_1_while_one_is_still_on_it(bool hasKeys)
    {
        if (hasKeys)
            await _site.UseKeysAsync(Release.One);
        var cluster = new Cluster(_site);
        await cluster.StartAsync(Release.One, Release.One, Release.One);
        var fleet = new Fleet(_site, cluster.Members);
        await fleet.StartAsync();
        Broker[] upgraded = cluster.Members[..2];
        Broker stayer = cluster.Members[2];

        Dictionary<Broker, string[]> oldCheckpoints = [];
        foreach (Broker member in upgraded)
        {
            await member.StopAsync();
            oldCheckpoints[member] = member.Checkpoints;
            await cluster.RejoinAsync(member, Release.Current);
        }

        // Meanwhile an upgraded member must be the master, so the logs get cuts that this tree proposed.
        await stayer.StopAsync();
        await fleet.FlowAsync();
        await cluster.RejoinAsync(stayer, Release.One);

        foreach (Broker member in upgraded)
        {
            // Each clean stop takes a checkpoint. After two, release 1 has none of its own to fall back on.
            await cluster.RestartAsync(member, Release.Current);
            await fleet.FlowAsync();
            await member.StopAsync();
            Assert.NotEmpty(member.Checkpoints);
            Assert.Empty(member.Checkpoints.Intersect(oldCheckpoints[member]));
            await cluster.RejoinAsync(member, Release.One);
        }

        // All that is read from here on, the whole backlog included, comes from the two that went back.
        await stayer.StopAsync(kills: true);
        await fleet.FlowAsync();
        await fleet.FinishAsync();
        Assert.All(upgraded, member => member.AssertFoundNoDamage());
    }

    [Theory]
    [InlineData(Release.One, Release.Current)]
    [InlineData(Release.Current, Release.One)]
    public async Task A_new_member_starts_from_a_checkpoint_of_the_other_release(Release newcomerRelease, Release founders)
    {
        const int Consumed = 8000;
        const int Waiting = 2000;

        // A segment is an eighth of the disk limit, so the consumed messages fill more than one.
        Broker Create(string name) => new(_site, name) { MaxDiskBytes = 16 << 20 };
        var cluster = new Cluster(Create("a"), Create("b"), Create("c"));
        Broker[] staying = cluster.Members[..2];
        Broker leaving = cluster.Members[2];
        await cluster.StartAsync(founders, founders, Release.One);
        var worker = new Client(_site, founders, "worker", staying);
        await worker.DoAsync("declare jobs", "consume jobs");
        var sensor = new Client(_site, founders, "sensor", staying);
        await sensor.DoAsync($"publish 0 {Consumed}", "confirm");
        await worker.CollectAsync(Consumed);
        await Eventually.Until(() => staying.All(HasDeletedSegment), "the start of a log was deleted");
        await sensor.FinishAsync($"publish {Consumed} {Waiting}", "confirm");

        // With the third founder gone, only the other release can supply the checkpoint.
        await leaving.StopAsync();
        Broker newcomer = Create("d");
        await staying[0].RunAsync(newcomerRelease, "member", "add", newcomer.Name, newcomer.Address);
        await newcomer.StartAsync(newcomerRelease, [.. cluster.Members, newcomer]);
        await newcomer.Process.UntilAsync(
            () => newcomer.Process.Errors.Contains("Fetching a checkpoint", StringComparison.Ordinal), "it fetched a checkpoint");
        await staying[0].RunAsync(newcomerRelease, "member", "remove", leaving.Name);
        await newcomer.UntilAsync(
            status => status.Members.Length == 3 && status.Members.All(member => member.Voter && member.IsInStep), "it had a vote");

        await staying[0].StopAsync(kills: true);
        var reader = new Client(_site, newcomerRelease, "reader", [newcomer]);
        await reader.DoAsync("consume jobs");
        Assert.Equal(Arrival.Range("sensor", Consumed, Waiting), await reader.CollectAsync(Waiting));
        await newcomer.StopAsync();
    }

    private static bool HasDeletedSegment(Broker member) => Directory.GetDirectories(Path.Combine(member.Folder, "foreign"))
        .Append(Path.Combine(member.Folder, "log"))
        .Any(log => !File.Exists(Path.Combine(log, "0000000001.log")));
}
