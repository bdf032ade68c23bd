using HarakaMQ.Client;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Tests.Cluster;

/// <summary>With the real Raft engine and its timers. It needs the machine to itself, so .ci/run gives it a command of its own.</summary>
public sealed class SlowDiskTests
{
    private const int Keys = 4;
    private const int QueuesPerKey = 50_000;
    private const int Messages = 400;

    [Fact(Explicit = true)]
    public async Task The_master_keeps_its_place_while_syncs_and_reads_take_500_ms_and_200000_queues_are_checkpointed()
    {
        SlowDisk[] disks = [new(), new(), new()];
        int started = -1;
        await using EmbeddedCluster rig = await EmbeddedCluster.StartAsync(options => options with
        {
            Files = disks[Interlocked.Increment(ref started)],
            MaxSegmentBytes = 1024 * 1024,
            Cache = new CacheOptions(AppendedChunks: 2, LoadedChunks: 2),
            Cluster = options.Cluster with { VerifyInterval = TimeSpan.FromSeconds(5) },
        });
        await rig.MasterAsync();
        for (int key = 0; key < Keys; key++)
            await DeclareQueuesAsync(rig, $"key-{key}");

        // A backlog that is read from disk, and whose segments then take two checkpoints to free.
        IChannel channel = await rig.ConnectAsync("worker", 0);
        await channel.QueueDeclareAsync("backlog", durable: true, exclusive: false, autoDelete: false);
        for (int number = 0; number < Messages; number++)
            await channel.BasicPublishAsync("", "backlog", new byte[10_000]);
        await channel.WaitForConfirmsAsync().InTime();
        Assert.True(await channel.MessageCountAsync("backlog") == Messages);

        // One look gives the master with its term, which two could not.
        (int master, long term) = (-1, 0);
        await Eventually.Until(
            () => Enumerable.Range(0, 3).Any(index => rig.Look(index, node =>
            {
                (master, term) = (index, node.Cuts.Term);
                return node.Quorum.IsMaster;
            })),
            "there was a master");
        Array.ForEach(disks, disk => disk.Delay = TimeSpan.FromMilliseconds(500));
        int received = 0;
        var consumer = new HarakaMQ.Client.Events.AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += (_, _) => Task.FromResult(Interlocked.Increment(ref received));
        await channel.BasicConsumeAsync("backlog", autoAck: true, consumer);
        await Eventually.Until(
            async () =>
            {
                await channel.PublishAsync("t", "so that cuts go on");
                await channel.WaitForConfirmsAsync();
                return received == Messages && disks.All(disk => disk.SlowCheckpoints >= 2);
            },
            "the backlog was delivered, and each member had taken two checkpoints");

        Assert.All(Enumerable.Range(0, 3), index => Assert.Equal(term, rig.Look(index, node => node.Cuts.Term)));
        Assert.True(rig.Look(master, node => node.Quorum.IsMaster));
        Assert.Contains(disks, disk => disk.SlowReads > 0);
        Array.ForEach(disks, disk => disk.Delay = TimeSpan.Zero);
    }

    private static async Task DeclareQueuesAsync(EmbeddedCluster rig, string key)
    {
        IChannel channel = await rig.ConnectAsync(key, 0, Rigs.Keys.Issue(key, Rigs.Keys.Everything, Rigs.Keys.Everything));
        for (int number = 0; number < QueuesPerKey; number++)
            await channel.QueueDeclareAsync($"{key}.{number}", durable: true, exclusive: false, autoDelete: false, noWait: true);
        await channel.WaitForConfirmsAsync().InTime();
        await channel.QueueDeclarePassiveAsync($"{key}.{QueuesPerKey - 1}");
    }
}
