using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Tests.Promises;

public sealed class PacketCountTests
{
    private readonly World _world = new(1);

    [Theory]
    [InlineData(true, 1, 1)]
    [InlineData(true, 3600, 150)]
    [InlineData(false, 5, 1)]
    [InlineData(false, 40, 150)]
    [InlineData(false, 50, 1)]
    [InlineData(false, 3600, 150)]
    public void A_known_device_sends_one_message_in_two_datagrams(bool newRun, int sleepSeconds, int delayAndSyncMs)
    {
        Publisher device = _world.AddPublisher(it => it.Link.Delay = TimeSpan.FromMilliseconds(delayAndSyncMs));
        _world.Broker.DiskDelay = TimeSpan.FromMilliseconds(Math.Max(20, delayAndSyncMs));
        device.Publish("first.contact");
        _world.Settle();

        for (int wake = 0; wake < 10; wake++)
        {
            _world.RunFor(TimeSpan.FromSeconds(sleepSeconds));
            (device.Link.Up.Datagrams, device.Link.Down.Datagrams) = (0, 0);
            if (newRun)
            {
                device.Kill();
                device.Start();
            }

            device.Publish("sensors.kitchen.temp");
            _world.Settle();
            _world.RunFor(TimeSpan.FromSeconds(2));
            Assert.Equal((1, 1), (device.Link.Up.Datagrams, device.Link.Down.Datagrams));
        }
    }

    [Fact]
    public void An_idle_publisher_sends_nothing_and_is_sent_nothing()
    {
        Publisher device = _world.AddPublisher();
        _world.RunFor(TimeSpan.FromHours(1));
        Assert.Equal(0, device.Link.Datagrams);

        device.Publish("a", count: 10_000);
        _world.Settle();
        _world.RunFor(TimeSpan.FromSeconds(1));
        long datagrams = device.Link.Datagrams;
        _world.Broker.Kill();
        _world.Broker.Start();
        _world.RunFor(TimeSpan.FromHours(1));

        Assert.Equal(datagrams, device.Link.Datagrams);
        Assert.Equal(Primitives.Instant.Never, device.Core.NextDeadline);
    }

    [Fact]
    public void A_round_of_ten_thousand_messages_takes_little_more_than_its_bodies()
    {
        _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher();
        long Round()
        {
            long before = _world.Devices.Sum(device => device.Link.Datagrams);
            publisher.Publish("bench.standard", bodyBytes: 31, count: 10_000);
            _world.Settle();
            return _world.Devices.Sum(device => device.Link.Datagrams) - before;
        }

        Round();

        Assert.InRange(Round(), 422, 520);
    }

    [Fact]
    public void A_device_with_no_broker_in_reach_backs_off()
    {
        Publisher device = _world.AddPublisher(it => it.Link.IsDown = true);
        device.Publish("a", count: 1000);

        _world.RunFor(TimeSpan.FromHours(1));

        Assert.InRange(device.Link.Datagrams, 600, 800);
    }
}
