using HarakaMQ.Broker.FrontEnds.Native;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Tests.Promises;

/// <summary>When anything is full or slow, the sender waits and is told, and nothing is dropped.</summary>
public sealed class BackpressureTests
{
    [Theory]
    [InlineData("MaxDiskBytes")]
    [InlineData("nearly full")]
    public void A_full_broker_holds_publishes_back_while_acks_drain_it(string cause)
    {
        var world = new World(1, configure: options => cause == "MaxDiskBytes"
            ? options with { MaxDiskBytes = 1_000_000 }
            : options with { MaxSegmentBytes = 500_000, ReservedDiskBytes = 10_000_000 });
        world.Broker.Disk.CapacityBytes = 14_000_000;
        Subscriber subscriber = world.Subscribe("#", device => device.IsStuck = true);
        Publisher publisher = world.AddPublisher();

        publisher.Publish("a", bodyBytes: 1000, count: 12_000);
        world.RunFor(TimeSpan.FromMinutes(5));

        Assert.Contains(cause, Assert.Single(publisher.Events, happened => happened.Kind == ClientEventKind.Blocked).Text);
        Assert.DoesNotContain(publisher.Events, happened => happened.Kind == ClientEventKind.Offline);
        Assert.InRange(publisher.Core.Outbox.Publishes.Confirmed, 1, cause == "MaxDiskBytes" ? 1100 : 9000);

        world.Broker.Kill();
        world.Broker.Start();
        subscriber.Run(() => subscriber.IsStuck = false);
        world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
        Assert.Equal(ClientEventKind.Unblocked, publisher.Events[^1].Kind);
    }

    [Theory]
    [InlineData(31, 50_000)]
    [InlineData(10_000, 1000)]
    public void A_stuck_handler_is_sent_a_bounded_amount_and_delays_nobody(int bodyBytes, int count)
    {
        var world = new World(1);
        Subscriber stuck = world.Subscribe("#", device => device.IsStuck = true);
        Subscriber lively = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();

        publisher.Publish("a", bodyBytes, count);
        world.RunUntil(() => lively.Received.Count == count, "the other subscriber got everything");

        Assert.InRange(stuck.Link.Down.Bytes, 1, 1.1 * Math.Min(Limits.PrefetchBytes, Limits.PrefetchMessages * (bodyBytes + 1)));
        stuck.Run(() => stuck.IsStuck = false);
        world.Settle();
        world.CheckDeliveries();
    }

    [Fact]
    public void Large_messages_come_in_a_few_at_a_time_and_go_out_in_pieces()
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("#");
        Publisher[] publishers = [.. Enumerable.Range(0, 8).Select(_ => world.AddPublisher())];
        Array.ForEach(publishers, publisher => publisher.Publish("a", bodyBytes: 3_000_000));
        (int mostComing, long mostBuffered) = (0, 0);

        world.RunUntil(
            () =>
            {
                mostComing = Math.Max(
                    mostComing, publishers.Count(it => world.Broker.SessionOf(it.Name)?.Receiver(Lane.Bulk).TakesLarge == true));
                mostBuffered = Math.Max(mostBuffered, world.Broker.SessionOf(subscriber.Name).Sender(Lane.Bulk).UnsentBytes);
                return subscriber.Received.Count == publishers.Length;
            },
            "all arrived");

        Assert.Equal(LargeMessageSlots.Count, mostComing);
        Assert.InRange(mostBuffered, 1, 2 * Lanes.WindowBytes);
    }

    [Fact]
    public void A_client_beyond_the_brokers_table_waits_and_is_told()
    {
        var world = new World(1, configure: options => options with { MaxClients = 1, ClientValidity = TimeSpan.FromMinutes(5) });
        world.Publish(["a"], count: 1);
        world.Settle();
        Publisher late = world.Publish(["a"], count: 1);

        world.RunFor(TimeSpan.FromMinutes(1));
        Assert.Contains("as many clients as it can", late.Events[^1].Text);

        world.Settle();
        Assert.Equal(ClientEventKind.Unblocked, late.Events[^1].Kind);
    }
}
