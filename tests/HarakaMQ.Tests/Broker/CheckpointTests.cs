using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Storage;

namespace HarakaMQ.Tests.Broker;

public sealed class CheckpointTests
{
    private readonly World _world = new(
        1, configure: options => options with { MaxSegmentBytes = 8192, CheckpointBytes = 20_000, PageSpans = 4 });

    private string[] Checkpoints => [.. _world.Broker.Disk.Paths.Where(path => path.EndsWith(".db", StringComparison.Ordinal))];

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void A_restart_reaches_the_same_state_from_either_checkpoint(bool damageNewest)
    {
        Subscriber sleeper = FillQueues();
        Snapshot before = Snapshot.Take(_world.Broker.State, _world.Broker.Journal.Needs());

        _world.Broker.Kill();
        Assert.Equal(2, Checkpoints.Length);
        if (damageNewest)
            _world.Broker.Disk.FlipBit(Checkpoints[^1], 9000);
        _world.Broker.Start();

        Snapshot after = Snapshot.Take(_world.Broker.State, _world.Broker.Journal.Needs());
        Assert.All(["clients", "exchanges", "consumers"], section => Assert.Equal(before.Sections[section], after.Sections[section]));
        Assert.Equal(before.Needs.Logs[0].References, after.Needs.Logs[0].References);
        sleeper.Start();
        _world.Settle();
        _world.CheckDeliveries();
    }

    [Fact]
    public void With_both_checkpoints_damaged_and_the_log_freed_the_broker_names_the_damage()
    {
        _world.Publish(["nobody.listens"], count: 2000);
        _world.Settle();
        _world.RunFor(TimeSpan.FromSeconds(5));
        _world.Broker.Kill();
        Array.ForEach(Checkpoints, path => _world.Broker.Disk.FlipBit(path, 0));

        Assert.Contains("0000000001.log", Assert.Throws<StorageDamagedException>(_world.Broker.Start).Message);
    }

    [Fact]
    public void A_missing_segment_that_a_queue_needs_stops_the_start()
    {
        FillQueues();
        _world.Broker.Kill();
        _world.Broker.Disk.Delete(Path.Combine("data", "log", "0000000002.log"));

        Assert.Contains("0000000002.log' is damaged", Assert.Throws<StorageDamagedException>(_world.Broker.Start).Message);
    }

    [Fact]
    public void A_long_backlog_is_on_disk_but_for_its_ends()
    {
        FillQueues();

        var backlog = _world.Broker.State.Queues.Values.Single(queue => queue.Filter == "#").Backlog;

        Assert.True(backlog.Pages.Count > 50);
        Assert.InRange(backlog.Head.Count() + backlog.Tail.Count(), 0, 8);
    }

    [Fact]
    public void A_sleeping_subscriber_keeps_only_the_segments_that_hold_its_messages()
    {
        Subscriber sleeper = _world.Subscribe("rare");
        _world.Subscribe("common");
        sleeper.Kill();
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("rare");
        publisher.Publish("common", bodyBytes: 1000, count: 2000);
        _world.RunFor(TimeSpan.FromSeconds(10));

        Assert.InRange(_world.Broker.Journal.Log.SegmentNumbers.Count(), 2, 3);
        sleeper.Start();
        _world.Settle();
        _world.CheckDeliveries();
    }

    [Fact]
    public void Nothing_is_written_while_idle()
    {
        _world.Subscribe("#");
        _world.Publish(["a"], count: 500);
        _world.Settle();
        _world.RunFor(TimeSpan.FromSeconds(10));
        long written = _world.Machines.Sum(machine => machine.Disk.BytesWritten);

        _world.RunFor(TimeSpan.FromHours(1));

        Assert.Equal(written, _world.Machines.Sum(machine => machine.Disk.BytesWritten));
    }

    private Subscriber FillQueues()
    {
        Subscriber sleeper = _world.Subscribe("#");
        _world.Subscribe("a");
        sleeper.Kill();
        _world.RunFor(TimeSpan.FromMinutes(2));
        Publisher publisher = _world.Publish(["a", "b"], count: 3000);
        _world.RunUntil(() => publisher.IsSettled, "all was published");
        _world.RunFor(TimeSpan.FromSeconds(5));
        return sleeper;
    }
}
