using System.Collections.Concurrent;
using HarakaMQ.Client;

namespace HarakaMQ.Tests.Cluster;

/// <summary>With the real Raft engine and its timers. It needs the machine to itself, so .ci/run gives it a command of its own.</summary>
public sealed class SlowMasterTests
{
    private const int Messages = 400;

    [Fact(Explicit = true)]
    public async Task A_master_whose_syncs_take_2_s_hands_over_and_the_others_commit_without_waiting_for_it()
    {
        ConcurrentDictionary<string, SlowDisk> disks = [];
        await using EmbeddedCluster rig = await EmbeddedCluster.StartAsync(
            options => options with { Files = disks.GetOrAdd(options.Name, _ => new SlowDisk()) });
        int master = await rig.MasterAsync();
        IChannel channel = await rig.ConnectAsync("worker", master);
        SlowDisk slow = disks[rig.Look(master, node => node.NodeInfo.Name)];

        slow.Delay = TimeSpan.FromSeconds(2);
        await Eventually.Until(
            async () =>
            {
                await ConfirmOneAsync();
                return Enumerable.Range(0, 3).Any(index => index != master && rig.Look(index, node => node.Quorum.IsMaster));
            },
            "another member was master");

        // One after another at the slow disk's pace, these would take far longer than any wait here may.
        await Task.Run(async () =>
        {
            for (int number = 0; number < Messages; number++)
                await ConfirmOneAsync();
        }).InTime();
        slow.Delay = TimeSpan.Zero;

        async Task ConfirmOneAsync()
        {
            await channel.PublishAsync("t", "so that cuts go on");
            await channel.WaitForConfirmsAsync();
        }
    }
}
