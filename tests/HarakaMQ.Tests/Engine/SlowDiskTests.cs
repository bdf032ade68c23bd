using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Tests.Engine;

/// <summary>The simulator also fails any broker that reads or syncs outside a disk job, in every run.</summary>
public sealed class SlowDiskTests
{
    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    [InlineData(3)]
    public void The_master_keeps_its_place_while_every_disk_job_takes_up_to_a_second(int seed)
    {
        var world = new World(
            seed,
            configure: options => options with { Cache = new CacheOptions(8192, 2, 2), PageSpans = 8, CheckpointBytes = 32_768 },
            brokers: 3);
        Subscriber sleeper = world.Subscribe("#");
        sleeper.Kill();
        world.RunFor(TimeSpan.FromMinutes(2));
        BrokerMachine master = world.Broker;
        long term = master.Node.Cuts.Term;

        foreach (BrokerMachine broker in world.Brokers)
            broker.DiskDelay = TimeSpan.FromSeconds(1);
        Publisher publisher = world.Publish(["a", "b", "c"], count: 1000);
        world.RunUntil(() => publisher.IsSettled, "all was confirmed");
        sleeper.Start();
        world.Settle();

        world.CheckDeliveries();
        Assert.All(world.Brokers, broker => Assert.Equal(term, broker.Node.Cuts.Term));
        Assert.True(master.Quorum.IsMaster);
    }
}
