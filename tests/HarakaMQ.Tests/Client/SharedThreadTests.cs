using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Client;

public sealed class SharedThreadTests
{
    [Fact]
    public async Task Hundreds_of_connections_on_the_shared_threads_each_keep_their_order()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync((await rig.ConnectAsync("reader")).Channel, "#");
        List<IChannel> channels = [];
        for (int index = 0; index < 200; index++)
            channels.Add((await rig.ConnectAsync($"writer-{index}")).Channel);

        for (int number = 0; number < 5; number++)
        {
            foreach ((int index, IChannel channel) in channels.Index())
                await channel.PublishAsync($"a.{index}", $"{index} {number}");
        }

        string[] bodies = await mailbox.TakeAsync(1000);
        Assert.All(bodies.GroupBy(body => body.Split(' ')[0], body => body[^1]), numbers => Assert.Equal("01234", string.Concat(numbers)));
    }

    [Fact]
    public async Task Connections_whose_locks_are_stuck_hold_up_no_other()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        List<(Connection Connection, Mailbox Mailbox)> stuck = [];
        for (int index = 0; index < 8; index++)
        {
            (IConnection connection, IChannel own) = await rig.ConnectAsync($"stuck-{index}");
            stuck.Add(((Connection)connection, await Mailbox.SubscribeAsync(own, "a")));
        }

        var release = new TaskCompletionSource();
        var held = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        Task holding = Task.Factory.StartNew(Hold, TaskCreationOptions.LongRunning);
        await held.Task;
        try
        {
            (_, IChannel channel) = await rig.ConnectAsync("free");
            Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "a").InTime();
            for (int count = 1; count <= 3; count++)
            {
                await channel.PublishAsync("a", "text");
                await mailbox.TakeAsync(count);
                await channel.WaitForConfirmsAsync().InTime();
            }
        }
        finally
        {
            release.SetResult();
            await holding;
        }

        foreach ((_, Mailbox mailbox) in stuck)
            Assert.Equal(3, (await mailbox.TakeAsync(3)).Length);

        void Hold()
        {
            stuck.ForEach(it => it.Connection.Runtime.Gate.Enter());
            held.SetResult();
            release.Task.Wait();
            stuck.ForEach(it => it.Connection.Runtime.Gate.Exit());
        }
    }

    [Fact]
    public async Task A_job_runs_while_dozens_before_it_wait_for_a_stalled_disk()
    {
        var stall = new TaskCompletionSource();
        var done = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        using var threads = new DriverThreads("test");
        try
        {
            for (int count = 0; count < 40; count++)
                threads.Disk.Start(new DiskJob(stall.Task.Wait, () => { }), (_, _) => { });
            threads.Disk.Start(new DiskJob(() => { }, () => { }), (_, _) => done.SetResult());

            await done.Task.InTime();
            Assert.False(stall.Task.IsCompleted);
        }
        finally
        {
            stall.SetResult();
        }
    }
}
