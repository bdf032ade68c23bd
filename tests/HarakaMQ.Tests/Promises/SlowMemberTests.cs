using HarakaMQ.Broker.Cluster;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>One slow disk does not set a cluster's pace. The times here are simulated.</summary>
public sealed class SlowMemberTests
{
    // A disk job takes half of this on average.
    private static readonly TimeSpan Slow = TimeSpan.FromSeconds(4);

    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 10)];

    [Theory, MemberData(nameof(Seeds))]
    public void A_master_with_a_slow_or_hung_disk_hands_its_place_and_its_clients_over(int seed)
    {
        (World world, BrokerMachine slow, Publisher publisher) = Begin(seed);

        slow.DiskDelay = seed % 2 == 0 ? Slow : 30 * Slow;
        PublishFor(world, publisher, seconds: 30);

        Assert.NotEqual(slow, world.Broker);
        Assert.Equal(MemberStatus.DiskSlow, StateOf(world, slow));
        publisher.Publish("t");
        world.RunFor(TimeSpan.FromMilliseconds(100));
        Assert.True(publisher.IsSettled);

        slow.DiskDelay = TimeSpan.FromMilliseconds(1);
        PublishFor(world, publisher, seconds: 150);
        Assert.Equal(MemberStatus.Follower, StateOf(world, slow));

        // It is a candidate again, and the only one.
        world.Broker.Kill();
        world.Brokers.Single(broker => broker.IsRunning && broker != slow).Node.Raft.Resign();
        world.RunUntil(() => slow.Quorum.IsMaster, "it was master again");
        world.HealAndSettle();
        world.CheckDeliveries();
    }

    [Theory, MemberData(nameof(Seeds))]
    public void A_slow_master_keeps_its_place_where_the_others_could_do_no_better(int seed)
    {
        (World world, BrokerMachine master, Publisher publisher) = Begin(seed);
        long term = master.Node.Cuts.Term;
        BrokerMachine other = world.Brokers.First(broker => broker != master);

        master.DiskDelay = Slow / 2;
        if (seed % 2 == 0)
            other.Kill();
        else
            world.Brokers.ToList().ForEach(broker => broker.DiskDelay = Slow / 2);
        PublishFor(world, publisher, seconds: 60);

        Assert.True(master.Quorum.IsMaster);
        Assert.Equal(term, master.Node.Cuts.Term);
    }

    private static (World, BrokerMachine Master, Publisher) Begin(int seed)
    {
        var world = new World(seed, brokers: 3);
        world.Subscribe("t");
        Publisher publisher = world.AddPublisher(it => it.Given = [world.Broker.Host]);
        PublishFor(world, publisher, seconds: 1);
        return (world, world.Broker, publisher);
    }

    private static void PublishFor(World world, Publisher publisher, int seconds)
    {
        for (int message = 0; message < 4 * seconds; message++)
        {
            publisher.Publish("t");
            world.RunFor(TimeSpan.FromMilliseconds(250));
        }
    }

    private static string StateOf(World world, BrokerMachine broker) =>
        world.Broker.Node.Membership.Describe(world.Broker.Now).Single(member => member.Name == broker.Name).State;
}
