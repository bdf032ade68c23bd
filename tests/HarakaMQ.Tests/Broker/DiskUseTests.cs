using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Broker;

/// <summary>What is stored follows what is live, and what is written follows what is published.</summary>
public sealed class DiskUseTests
{
    private const int SegmentBytes = 64 * 1024;

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void A_sleeper_with_a_message_in_every_segment_keeps_only_its_messages_on_disk(int brokers)
    {
        var world = new World(1, configure: options =>
            options with { MaxDiskBytes = 16 * SegmentBytes, MaxSegmentBytes = SegmentBytes, PageSpans = 8 }, brokers: brokers);
        Subscriber sleeper = Sleep(world, "rare");
        world.Subscribe("common");

        PassTraffic(world, rounds: 200);

        Assert.All(world.Brokers, broker => Assert.InRange(LogBytesOf(broker), 200 * 31, 5 * SegmentBytes));
        foreach (BrokerMachine broker in world.Brokers)
        {
            broker.Kill(cutPower: true);
            broker.Start();
        }

        sleeper.Start();
        world.Settle();
        world.CheckDeliveries();
    }

    [Fact]
    public void A_member_that_lost_its_disk_gets_thinned_segments_and_serves_them()
    {
        var world = new World(1, configure: options => options with { MaxSegmentBytes = SegmentBytes, PageSpans = 8 }, brokers: 3);
        Subscriber sleeper = Sleep(world, "rare");
        PassTraffic(world, rounds: 30);
        BrokerMachine wiped = world.Brokers[0];

        wiped.Kill();
        wiped.Disk.Wipe();
        wiped.Start();
        world.RunFor(TimeSpan.FromMinutes(1));
        sleeper.OutOfReach.UnionWith(world.Brokers.Skip(1));
        sleeper.Start();
        world.RunUntil(() => sleeper.Received.Count == 30, "the sleeper had its messages");

        Assert.Equal(1, wiped.CheckpointsFetched);
        Assert.InRange(LogBytesOf(wiped), 0, 5 * SegmentBytes);
        world.CheckDeliveries();
    }

    [Fact]
    public void Segments_that_a_drained_backlog_shared_with_a_sleeper_are_thinned_with_no_further_traffic()
    {
        var world = new World(1, configure: options => options with { MaxSegmentBytes = SegmentBytes, PageSpans = 8 });
        Sleep(world, "rare");
        Subscriber busy = Sleep(world, "common");
        PassTraffic(world, rounds: 50);
        Assert.InRange(LogBytesOf(world.Broker), 50 * 40_000, long.MaxValue);

        busy.Start();
        world.RunFor(TimeSpan.FromSeconds(30));

        Assert.InRange(LogBytesOf(world.Broker), 0, 3 * SegmentBytes);
    }

    [Fact]
    public void Bytes_written_grow_in_line_with_bytes_published_while_a_backlog_grows()
    {
        (double few, double many) = (WrittenPerByte(rounds: 100), WrittenPerByte(rounds: 1000));

        Assert.InRange(many, 1, Math.Min(1.1 * few, 1.5));

        static double WrittenPerByte(int rounds)
        {
            var world = new World(1, configure: options => options with { MaxSegmentBytes = 1 << 20, CheckpointBytes = 2 << 20 });
            Sleep(world, "#");
            PassTraffic(world, rounds);
            return world.Broker.Disk.BytesWritten / (rounds * 40_000.0);
        }
    }

    [Fact]
    public void One_message_to_a_thousand_subscriptions_is_stored_once()
    {
        var world = new World(1);
        var device = new Device(world, "fleet");
        device.Start();
        device.Run(() => Enumerable.Range(0, 1000).ToList().ForEach(number => device.Core.Consumers.OpenSubscription(FilterFor(number))));
        world.Settle();
        device.Kill();
        long before = world.Broker.Disk.BytesWritten;

        world.AddPublisher().Publish(string.Join('.', Enumerable.Repeat("a", 10)), bodyBytes: 100_000);
        world.RunFor(TimeSpan.FromSeconds(5));

        Assert.Equal(1000, world.Broker.State.Queues.Values.Sum(queue => queue.Ready + queue.Unacked));
        Assert.InRange(world.Broker.Disk.BytesWritten - before, 100_000, 101_000);

        static string FilterFor(int number) =>
            string.Join('.', Enumerable.Range(0, 10).Select(bit => ((number >> bit) & 1) == 0 ? "a" : "*"));
    }

    private static Subscriber Sleep(World world, string filter)
    {
        Subscriber sleeper = world.Subscribe(filter, device => device.KeepAlive = TimeSpan.FromSeconds(1));
        sleeper.Kill();
        world.RunFor(TimeSpan.FromSeconds(10));
        return sleeper;
    }

    private static void PassTraffic(World world, int rounds)
    {
        Publisher publisher = world.AddPublisher();
        for (int round = 0; round < rounds; round++)
        {
            publisher.Publish("rare");
            publisher.Publish("common", bodyBytes: 4000, count: 10);
            world.RunUntil(() => publisher.IsSettled, "the round was confirmed");
        }

        world.RunFor(TimeSpan.FromSeconds(10));
    }

    private static long LogBytesOf(BrokerMachine broker) => broker.Journal.Logs.Bytes - broker.Journal.Logs.CheckpointBytes;
}
