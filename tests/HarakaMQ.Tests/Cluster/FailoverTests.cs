using System.Collections.Concurrent;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.Cluster;

/// <summary>The promises with real processes and the real Raft engine, under signals.</summary>
public sealed class FailoverTests
{
    [Fact]
    public async Task Killing_the_master_a_follower_and_all_three_again_and_again_loses_and_repeats_nothing()
    {
        await using ClusterRig rig = await StartAsync();
        Member first = await rig.MasterAsync();
        Traffic traffic = await Traffic.StartAsync(rig, writesAt: first, readsAt: first);

        for (int round = 0; round < 6; round++)
        {
            Member master = await rig.MasterAsync();
            Member[] victims = (round % 3) switch { 0 => [master], 1 => [rig.Others(master)[round % 2]], _ => [.. rig.Members] };
            await traffic.BeginBurstAsync();
            await Task.WhenAll(victims.Select(victim => victim.Process.KillAsync()));
            if (victims.Length == 1)
                await traffic.AssertAllArrivedOnceInOrderAsync();
            await Task.WhenAll(victims.Select(rig.StartAsync));
        }

        await traffic.AssertAllArrivedOnceInOrderAsync();
        await UntilStatesAsync(first, "follower follower master");
    }

    [Fact]
    public async Task A_master_that_stands_still_is_replaced_and_does_no_harm_when_it_wakes()
    {
        await using ClusterRig rig = await StartAsync();
        Member first = await rig.MasterAsync();
        Traffic traffic = await Traffic.StartAsync(rig, writesAt: first, readsAt: first);

        for (int round = 0; round < 2; round++)
        {
            Member master = await rig.MasterAsync();
            await traffic.BeginBurstAsync();
            master.Process.Signal("STOP");
            await traffic.AssertAllArrivedOnceInOrderAsync();
            await traffic.BeginBurstAsync();
            master.Process.Signal("CONT");
            await UntilStatesAsync(master, "follower follower master");
        }

        await traffic.AssertAllArrivedOnceInOrderAsync();
    }

    [Fact]
    public async Task A_rolling_restart_loses_nothing()
    {
        await using ClusterRig rig = await StartAsync();
        Member master = await rig.MasterAsync();
        Traffic traffic = await Traffic.StartAsync(rig, writesAt: master, readsAt: rig.Others(master)[0]);

        foreach (Member member in rig.Others(master).Prepend(master))
        {
            await traffic.BeginBurstAsync();
            Assert.Equal(0, await member.Process.TerminateAsync());
            Assert.DoesNotContain("engine failed", member.Process.Errors);
            await rig.StartAsync(member);
            await UntilStatesAsync(member, "follower follower master");
        }

        await traffic.AssertAllArrivedOnceInOrderAsync();
    }

    [Fact]
    public async Task Consumers_on_different_brokers_share_a_queue_and_each_job_is_done_once_though_the_master_dies()
    {
        await using ClusterRig rig = await StartAsync();
        var done = new ConcurrentQueue<(string Worker, string Job)>();
        foreach (Member member in rig.Members)
        {
            IChannel worker = await rig.ConnectAsync($"worker-{member.Name}", member);
            await worker.QueueDeclareAsync("jobs", durable: true, exclusive: false, autoDelete: false);
            await worker.BasicQosAsync(0, 20, global: false);
            var consumer = new AsyncEventingBasicConsumer(worker);
            consumer.ReceivedAsync += async (_, job) =>
            {
                done.Enqueue((member.Name, System.Text.Encoding.UTF8.GetString(job.Body.Span)));
                await worker.BasicAckAsync(job.DeliveryTag, multiple: false);
            };
            await worker.BasicConsumeAsync("jobs", autoAck: false, consumer);
        }

        Member master = await rig.MasterAsync();
        IChannel boss = await rig.ConnectAsync("boss", master);
        string[] jobs = ProcessRig.Numbers(0, 2000);
        foreach (string job in jobs)
            await boss.BasicPublishAsync("", "jobs", System.Text.Encoding.UTF8.GetBytes(job));
        await Eventually.Until(() => done.Count > 100, "the work had begun");
        await master.Process.KillAsync();

        await Eventually.Until(() => done.Count >= jobs.Length, "all jobs were done");
        Assert.Equal(jobs, done.Select(it => it.Job).Order());
        Assert.Equal(3, done.GroupBy(it => it.Worker).Count(share => share.SequenceEqual(share.OrderBy(it => it.Job))));
    }
}
