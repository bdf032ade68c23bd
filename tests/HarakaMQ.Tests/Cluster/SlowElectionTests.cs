namespace HarakaMQ.Tests.Cluster;

public sealed class SlowElectionTests
{
    [Fact]
    public async Task Members_whose_syncs_outlast_the_election_timeout_elect_a_master()
    {
        SlowDisk[] disks = [new(), new(), new()];
        int started = -1;
        await using EmbeddedCluster rig =
            await EmbeddedCluster.StartAsync(options => options with { Files = disks[Interlocked.Increment(ref started)] });
        int master = await rig.MasterAsync();
        int[] others = [.. Enumerable.Range(0, 3).Except([master])];
        Array.ForEach(disks, disk => disk.Delay = TimeSpan.FromMilliseconds(700));

        rig.Isolate(master, _ => { });

        await Eventually.Until(() => others.Any(index => rig.Look(index, node => node.Quorum.IsMaster)), "one of the others was master");
        Array.ForEach(disks, disk => disk.Delay = TimeSpan.Zero);
        await rig.ConfirmAsync(others[0], "after");
        Assert.Equal("after", await rig.ReadRetainedAsync(others[1]));
    }
}
