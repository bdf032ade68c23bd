using HarakaMQ.Broker;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Protocol;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>A cluster minds every member's disk. A write to a full simulated disk fails the test.</summary>
public sealed class ClusterDiskTests
{
    private const int Small = 8_000_000;
    private const int Large = 800_000_000;
    private const int BodyBytes = 20_000;
    private const int FillsSmall = Small / BodyBytes;

    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 6)];

    public static TheoryData<int> MoreSeeds => [.. Enumerable.Range(1, 12)];

    [Theory, MemberData(nameof(Seeds))]
    public void With_one_large_disk_and_two_small_ones_publishers_wait_while_a_majority_can_still_drain(int seed)
    {
        World world = Cluster(seed, Large, Small, Small);
        Publisher[] publishers = [.. world.Brokers.Take(1 + (seed % 3)).Select(broker => PublisherAt(world, broker))];

        // Many queues, so that the disks fill before any of them has used up its share.
        Subscriber[] away = [.. Enumerable.Range(0, 16).Select(number => world.Subscribe($"t{number}"))];
        Array.ForEach(away, subscriber => subscriber.Kill());
        for (int sent = 0; sent < 3 * FillsSmall; sent++)
            publishers[sent % publishers.Length].Publish($"t{sent % away.Length}", BodyBytes);
        world.RunFor(TimeSpan.FromMinutes(1));

        Assert.InRange(publishers.Sum(publisher => publisher.Core.Outbox.Publishes.Confirmed), FillsSmall * 3 / 4, FillsSmall);
        Assert.Contains("nearly full", publishers[0].Core.BlockedBy);
        Assert.All(world.Brokers, broker => Assert.True(broker.Quorum.IsCurrent));
        Array.ForEach(away[1..], subscriber => subscriber.Start());
        Drain(world, away[0]);
    }

    [Theory, MemberData(nameof(Seeds))]
    public void A_long_tentative_log_does_not_fill_the_disks_of_a_majority_that_has_no_room_left_for_it(int seed)
    {
        World world = Cluster(seed, Small, Small, Small);
        BrokerMachine apart = world.Brokers[seed % 3];
        BrokerMachine[] majority = [.. world.Brokers.Except([apart])];
        Subscriber[] away = [.. Enumerable.Range(0, 16).Select(number => world.Subscribe($"t{number}", it => it.Given = [apart.Host]))];
        Array.ForEach(away, subscriber => subscriber.Kill());
        Publisher[] publishers = [PublisherAt(world, apart), PublisherAt(world, majority[0])];
        publishers[0].OutOfReach.UnionWith(majority);
        publishers[1].OutOfReach.Add(apart);
        Link[] links = [.. majority.Select(apart.LinkTo), .. majority.Select(broker => broker.LinkTo(apart))];
        Array.ForEach(links, link => link.IsDown = true);
        world.RunFor(TimeSpan.FromSeconds(10));
        for (int sent = 0; sent < 2 * FillsSmall; sent++)
            publishers[sent % 2].Publish($"t{sent / 2 % away.Length}", BodyBytes);
        world.RunFor(TimeSpan.FromMinutes(1));

        Array.ForEach(links, link => link.IsDown = false);
        world.RunFor(TimeSpan.FromMinutes(1));

        Assert.NotEqual(0, apart.Events.Count("LogStranded"));
        Assert.All(majority, broker => Assert.True(broker.Quorum.IsCurrent));
        Array.ForEach(away[1..], subscriber => subscriber.Start());
        Drain(world, away[0]);
        Assert.All(world.Brokers, broker => Assert.Equal(QuorumState.Majority, broker.Quorum.QuorumState));
    }

    [Theory]
    [InlineData(Large)]
    [InlineData(Small)]
    public void A_message_that_is_larger_than_the_room_waits_for_it_and_holds_nobody_else_up(int ownDiskBytes)
    {
        World world = Cluster(1, ownDiskBytes, Small, Small);
        Subscriber away = Away(world);
        Subscriber other = world.Subscribe("other");
        (Publisher large, Publisher small) = (PublisherAt(world, world.Brokers[0]), PublisherAt(world, world.Brokers[0]));
        small.Publish("t", BodyBytes, FillsSmall / 2);
        world.RunUntil(() => small.IsSettled, "half of the disks was full");

        large.Publish("other", bodyBytes: Small * 6 / 10);
        world.RunFor(TimeSpan.FromSeconds(30));
        small.Publish("other");
        world.RunUntil(() => other.Received.Count == 1, "the small message had come");

        Assert.Contains("nearly full", large.Core.BlockedBy);
        Drain(world, away);
    }

    [Fact]
    public void Publishers_wait_when_the_other_voters_have_reached_a_lower_MaxDiskBytes()
    {
        World world = Cluster(1, Large, Large, Large);
        foreach (BrokerMachine broker in world.Brokers.Skip(1))
            Restart(world, broker, broker.Options with { MaxDiskBytes = Small });
        Subscriber away = Away(world);
        Publisher publisher = PublisherAt(world, world.Brokers[0]);

        publisher.Publish("t", BodyBytes, 2 * FillsSmall);
        world.RunFor(TimeSpan.FromMinutes(1));

        Assert.InRange(publisher.Core.Outbox.Publishes.Confirmed, FillsSmall * 3 / 4, FillsSmall + 1);
        Assert.Contains("MaxDiskBytes", publisher.Core.BlockedBy);
        Drain(world, away);
    }

    [Theory, MemberData(nameof(Seeds))]
    public void A_small_member_that_filled_holds_nobody_up_and_rejoins_once_the_backlog_is_drained(int seed)
    {
        World world = Cluster(seed, Large, Large, Small);
        BrokerMachine small = world.Brokers[2];
        Subscriber away = Away(world);
        Publisher publisher = PublisherAt(world, world.Brokers[seed % 2]);

        publisher.Publish("t", BodyBytes, 2 * FillsSmall);
        world.RunUntil(() => publisher.IsSettled, "all was confirmed");
        if (seed > 3)
            small.KillAndRestart(cutPower: true);
        world.RunFor(TimeSpan.FromMinutes(3));

        Assert.Equal(MemberStatus.DiskFull, world.Broker.Node.Membership.Describe(world.Broker.Now)[2].State);
        Assert.Equal(0, small.CheckpointsFetched);
        Drain(world, away);
        AssertCommitsWithout(world, world.Brokers[0], publisher);
    }

    [Fact]
    public void A_member_whose_disk_another_program_fills_rejoins_when_that_lets_go()
    {
        World world = Cluster(1, Small, Small, Small);
        Subscriber subscriber = world.Subscribe("t");
        Publisher publisher = PublisherAt(world, world.Broker);
        BrokerMachine master = world.Broker;

        master.Disk.CapacityBytes = master.Disk.UsedBytes + 200_000;
        world.RunFor(TimeSpan.FromSeconds(2));
        publisher.Publish("t", BodyBytes, FillsSmall);
        world.RunUntil(() => subscriber.Received.Count == FillsSmall, "the others had delivered all");
        master.Disk.CapacityBytes = Small;

        world.Settle();
        AssertCommitsWithout(world, world.Broker, publisher);
    }

    [Theory, MemberData(nameof(MoreSeeds))]
    public void A_member_that_was_away_while_the_backlog_turned_over_catches_up_without_room_for_both_copies(int seed)
    {
        (World world, BrokerMachine member, Subscriber away, Publisher publisher) = TurnOver(seed);

        member.Start();

        // Most runs crash it again and again, so that each step of the exchange is cut short in some.
        for (int crash = 0; crash < (seed > 2 ? 12 : 0); crash++)
        {
            member.Disk.OperationsUntilCrash = world.Random.Next(member.Node.HasDiscardedState ? 150 : 120);
            world.RunFor(world.Random.Milliseconds(100, 3000));
            member.Kill(cutPower: world.Random.Chance(0.5));
            member.Start();
        }

        ulong id = member.Journal.Self;
        world.RunUntil(() => member.IsRunning && member.Quorum.IsCurrent, "it had caught up");
        Assert.NotEqual(0, member.Events.Count("LogStateDiscarded"));
        Assert.Equal(id, member.Journal.Self);

        // The backlog is read from this member's copy.
        away.Given = [member.Host];
        away.OutOfReach.UnionWith(world.Brokers.Where(broker => broker != member));
        Drain(world, away);
        AssertCommitsWithout(world, world.Brokers.First(broker => broker != member), publisher);
    }

    [Theory, MemberData(nameof(Seeds))]
    public void A_member_that_can_still_catch_up_from_the_logs_frees_the_old_backlog_before_the_new_one_fills_its_disk(int seed)
    {
        (World world, BrokerMachine member, Subscriber away, _) = TurnOver(seed, turns: 1);

        member.Start();

        world.RunUntil(() => member.IsRunning && member.Quorum.IsCurrent, "it had caught up");
        Drain(world, away);
    }

    [Fact]
    public void A_member_keeps_its_old_data_while_only_one_other_voter_is_there()
    {
        (World world, BrokerMachine member, Subscriber away, _) = TurnOver(1);
        BrokerMachine other = world.Brokers.First(broker => broker != member);
        long stored = member.Journal.Logs.Bytes;

        other.Kill();
        member.Start();
        world.RunFor(TimeSpan.FromMinutes(2));

        Assert.Equal(0, member.Events.Count("LogStateDiscarded"));
        Assert.InRange(member.Journal.Logs.Bytes, stored, Small);
        other.Start();
        Drain(world, away);
    }

    [Fact]
    public void A_member_that_has_given_up_its_old_data_restores_the_majority_when_another_then_dies_for_good()
    {
        (World world, BrokerMachine member, Subscriber away, Publisher publisher) = TurnOver(1);

        member.Start();
        world.RunUntil(() => member.IsRunning && member.Node.HasDiscardedState, "it had given up its data");
        world.Broker.Kill();
        away.Start();

        world.RunUntil(() => away.Received.Count == publisher.Attempted.Count, "the backlog was delivered");
        world.CheckDeliveries();
    }

    private static World Cluster(int seed, params int[] diskBytes)
    {
        var world = new World(seed, brokers: 3);

        // The sizes that a hosted broker takes from its disk.
        foreach ((BrokerMachine broker, int bytes) in world.Brokers.Zip(diskBytes))
        {
            broker.Disk.CapacityBytes = bytes;
            BrokerOptions options = broker.Options with { ReservedDiskBytes = bytes / 8, MaxSegmentBytes = bytes / 32 };
            Restart(world, broker, options with { CheckpointBytes = Small / 16 });
        }

        world.RunUntil(() => world.Brokers.All(broker => broker.Journal.Version.MayDiscardState), "the version was raised");
        return world;
    }

    private static void Restart(World world, BrokerMachine broker, BrokerOptions options)
    {
        broker.Kill();
        broker.Options = options;
        broker.Start();
        world.Settle();
    }

    private static Subscriber Away(World world)
    {
        Subscriber subscriber = world.Subscribe("t");
        subscriber.Kill();
        world.RunUntil(() => !world.Broker.State.FindClient(subscriber.Name).IsPresent, "its lease had expired");
        return subscriber;
    }

    private static Publisher PublisherAt(World world, BrokerMachine broker) => world.AddPublisher(it => it.Given = [broker.Host]);

    // Leaves three disks 56% full, and one member stopped with a backlog that the others have replaced.
    private static (World, BrokerMachine Member, Subscriber Away, Publisher) TurnOver(int seed, int turns = 2)
    {
        World world = Cluster(seed, Small, Small, Small);
        BrokerMachine member = world.Brokers[seed % 3];
        Subscriber away = Away(world);
        Publisher publisher = PublisherAt(world, world.Brokers[seed / 3 % 3]);
        publisher.Publish("t", BodyBytes, FillsSmall * 56 / 100);
        world.RunUntil(() => publisher.IsSettled, "the first backlog was confirmed");
        world.RunFor(TimeSpan.FromSeconds(5));

        member.Kill();
        for (int turn = 0; turn < turns; turn++)
        {
            away.Start();
            world.RunUntil(() => away.Received.Count == publisher.Attempted.Count && away.IsSettled, "it was drained");
            away.Kill();
            publisher.Publish("t", BodyBytes, FillsSmall * 56 / 100);
            world.RunUntil(() => publisher.IsSettled, "the next backlog was confirmed");
        }

        world.RunFor(TimeSpan.FromSeconds(35));
        return (world, member, away, publisher);
    }

    private static void Drain(World world, Subscriber away)
    {
        away.Start();
        world.Settle();
        world.CheckDeliveries();
    }

    private static void AssertCommitsWithout(World world, BrokerMachine broker, Publisher publisher)
    {
        broker.Kill();
        publisher.Publish("t");
        world.RunUntil(() => publisher.IsSettled, "the other two had confirmed a message");
    }
}
