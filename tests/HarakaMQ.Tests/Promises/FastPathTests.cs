using HarakaMQ.Client.Core;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Tests.Promises;

/// <summary>What a fast path or a busy process is given. The times are virtual, so they are the same on every machine.</summary>
public sealed class FastPathTests
{
    private static readonly TimeSpan InOneBuilding = TimeSpan.FromMilliseconds(0.05);

    private readonly World _world = new(1);

    [Theory]
    [InlineData(65_000, 0.05, 32_000)]
    [InlineData(8972, 0.05, 8952)]
    [InlineData(1472, 0.05, 1472)]
    [InlineData(65_000, 5, 1472)]
    public void Datagrams_outgrow_Ethernet_only_on_a_short_path_that_carries_them(int pathBytes, double delayMs, int expectedBytes)
    {
        void Wire(Device device) => (device.Link.MaxDatagramBytes, device.Link.Delay) = (pathBytes, TimeSpan.FromMilliseconds(delayMs));
        Subscriber subscriber = _world.Subscribe("#", Wire);
        Publisher publisher = _world.AddPublisher(Wire);

        publisher.Publish("a", bodyBytes: 20_000, count: 300);
        _world.Settle();

        Assert.Equal((expectedBytes, expectedBytes), (publisher.Link.Up.LargestCarried, subscriber.Link.Down.LargestCarried));
        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Theory]
    [InlineData(1472)]
    [InlineData(548)]
    public void A_session_outlives_the_loss_of_its_jumbo_datagrams(int pathBytes)
    {
        Publisher publisher = _world.AddPublisher(device => (device.Link.MaxDatagramBytes, device.Link.Delay) = (65_000, InOneBuilding));
        publisher.Publish("a", bodyBytes: 20_000, count: 100);
        _world.Settle();
        var session = publisher.Core.Dialer.Session;
        Assert.Equal(32_000, session.DatagramBytes);

        publisher.Link.MaxDatagramBytes = pathBytes;
        Instant start = _world.Clock.Now;
        publisher.Publish("a", bodyBytes: 20_000, count: 100);
        _world.Settle();

        Assert.Same(session, publisher.Core.Dialer.Session);
        Assert.InRange(_world.Clock.Now - start, TimeSpan.Zero, TimeSpan.FromSeconds(5));
    }

    [Fact]
    public void Windows_grow_to_fill_a_long_fast_path_in_both_directions()
    {
        static void Far(Device device) => (device.Link.BitsPerSecond, device.Link.Delay) = (100e6, TimeSpan.FromMilliseconds(50));
        Subscriber subscriber = _world.Subscribe("#", Far);
        Publisher publisher = _world.AddPublisher(Far);

        publisher.Publish("a", bodyBytes: 50_000, count: 900);
        _world.RunUntil(() => subscriber.Received.Count >= 400, "the windows had opened");
        Instant start = _world.Clock.Now;
        _world.RunUntil(() => subscriber.Received.Count >= 800, "400 more had come");

        // The first window alone would carry 42 Mbit/s.
        Assert.InRange(400 * 50_000 * 8 / (_world.Clock.Now - start).TotalSeconds, 80e6, double.MaxValue);
    }

    [Theory]
    [InlineData(0, 0.05)]
    [InlineData(1e6, 50)]
    public void A_window_does_not_grow_on_a_short_or_a_slow_path(double bitsPerSecond, double delayMs)
    {
        _world.Broker.DiskDelay = TimeSpan.Zero;
        Subscriber subscriber = _world.Subscribe(
            "#", device => (device.Link.BitsPerSecond, device.Link.Delay) = (bitsPerSecond, TimeSpan.FromMilliseconds(delayMs)));

        _world.AddPublisher(device => device.Link.Delay = InOneBuilding).Publish("a", bodyBytes: 50_000, count: 60);
        _world.Settle();

        Assert.Equal(Lanes.WindowBytes, subscriber.Core.Dialer.Session.Receiver(Lane.Bulk).WindowBytes);
    }

    [Fact]
    public void Steady_publishers_nearby_leave_the_budget_for_windows_to_one_that_is_far()
    {
        Publisher[] near = [.. Enumerable.Range(0, 3).Select(_ => _world.AddPublisher())];
        for (int round = 0; round < 100; round++)
        {
            Array.ForEach(near, publisher => publisher.Publish("a", bodyBytes: 50_000, count: 4));
            _world.RunFor(TimeSpan.FromMilliseconds(10));
        }

        Publisher far = _world.AddPublisher(it => (it.Link.BitsPerSecond, it.Link.Delay) = (100e6, TimeSpan.FromMilliseconds(50)));
        far.Publish("a", bodyBytes: 50_000, count: 600);
        _world.RunUntil(() => far.Core.Outbox.Publishes.Confirmed >= 300, "the window had opened");
        Instant start = _world.Clock.Now;
        _world.Settle();

        Assert.InRange(300 * 50_000 * 8 / (_world.Clock.Now - start).TotalSeconds, 80e6, double.MaxValue);
    }

    [Fact]
    public void A_large_message_that_a_grown_window_let_in_keeps_no_slot()
    {
        Publisher[] far =
            [.. Enumerable.Range(0, 3).Select(_ => _world.AddPublisher(it => it.Link.Delay = TimeSpan.FromMilliseconds(50)))];
        Array.ForEach(far, publisher => publisher.Publish("a", bodyBytes: 50_000, count: 60));
        _world.Settle();
        Publisher[] slow = [.. Enumerable.Range(0, 3).Select(_ => _world.AddPublisher(it => it.Link.BitsPerSecond = 4e6))];
        Array.ForEach(slow, publisher => publisher.Publish("a", bodyBytes: 1_500_000));
        _world.RunFor(TimeSpan.FromSeconds(1));
        Array.ForEach(far, publisher => publisher.Publish("a", bodyBytes: 900_000));
        _world.Settle();

        Instant start = _world.Clock.Now;
        _world.AddPublisher().Publish("a", bodyBytes: 1_500_000);
        _world.Settle();

        Assert.InRange(_world.Clock.Now - start, TimeSpan.Zero, TimeSpan.FromSeconds(2));
    }

    [Fact]
    public void A_crowd_of_connections_gathers_its_messages_and_a_lone_one_does_not_wait()
    {
        var slots = new SendSlots();
        _world.Broker.DiskDelay = TimeSpan.Zero;
        Publisher[] crowd =
            [.. Enumerable.Range(0, 100).Select(_ => _world.AddPublisher(it => (it.Slots, it.Link.Delay) = (slots, InOneBuilding)))];
        Array.ForEach(crowd, publisher => publisher.Publish("a"));
        _world.Settle();
        long before = crowd.Sum(publisher => publisher.Link.Up.Datagrams);

        for (int round = 0; round < 100; round++)
        {
            Array.ForEach(crowd, publisher => publisher.Publish("a"));
            _world.RunFor(TimeSpan.FromMilliseconds(1));
        }

        _world.Settle();
        Assert.InRange(crowd.Sum(publisher => publisher.Link.Up.Datagrams) - before, 100, 3000);

        _world.RunFor(TimeSpan.FromSeconds(1));
        before = crowd[0].Link.Up.Datagrams;
        crowd[0].Publish("a");
        Assert.Equal(before + 1, crowd[0].Link.Up.Datagrams);
    }

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void Bulk_traffic_survives_every_fault(int brokers)
    {
        Device[] devices = [.. Enumerable.Range(1, 6 / brokers)
            .SelectMany(seed => BulkScenario.Run(seed, brokers > 1 ? Faults.AllInCluster : Faults.All, brokers).Devices)];

        Assert.Contains(devices, device => device.Link.Up.LargestCarried > 1472);

        // An outbox renames a segment to use it again.
        Assert.InRange(devices.OfType<Publisher>().Sum(publisher => publisher.Disk.RenamedSegments), 11, int.MaxValue);
    }
}
