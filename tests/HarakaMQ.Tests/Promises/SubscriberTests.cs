using HarakaMQ.Client.Events;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Tests.Promises;

/// <summary>Subscribers that sleep, die or outlive their broker.</summary>
public sealed class SubscriberTests
{
    private readonly World _world = new(1);

    [Fact]
    public void After_a_kill_only_the_message_in_the_handler_comes_again()
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.LongestHandling = TimeSpan.FromSeconds(1));
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("a", count: 300);
        _world.RunUntil(() => subscriber.Received.Count > 0, "deliveries began");

        // The acks of the handled messages are in the outbox alone.
        subscriber.Link.IsDown = true;
        _world.RunUntil(() => subscriber.Core.Outbox.Control.Saved > 1, "some were handled");
        subscriber.Kill();
        Letter inHandler = subscriber.Received[^1];
        subscriber.Link.IsDown = false;
        subscriber.Start();
        _world.Settle();

        Assert.Equal([inHandler], subscriber.Repeats);
        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void A_subscriber_that_slept_past_its_lease_restores_itself_and_misses_nothing()
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.IsStuck = true);
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("a", count: 10);
        _world.RunFor(TimeSpan.FromSeconds(1));
        subscriber.Link.IsDown = true;
        subscriber.Run(() => subscriber.IsStuck = false);
        publisher.Publish("a", count: 10);
        _world.RunFor(TimeSpan.FromHours(2));
        Assert.Equal((20, 0), _world.Broker.State.Queues.Values.Select(queue => (queue.Ready, queue.Consumers.Count)).Single());

        subscriber.Link.IsDown = false;
        _world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
        Assert.Empty(subscriber.Repeats);
    }

    [Fact]
    public void A_subscription_without_an_id_ends_with_its_lease_and_the_client_is_told()
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.ClientId = null);
        subscriber.Link.IsDown = true;
        _world.RunFor(TimeSpan.FromMinutes(2));
        Assert.Empty(_world.Broker.State.Queues);

        subscriber.Link.IsDown = false;
        _world.RunUntil(() => _world.Broker.State.Queues.Count == 1, "it subscribed again");
        _world.Publish(["a"], count: 1);
        _world.Settle();

        Assert.Single(subscriber.Received);
        Assert.Single(subscriber.Events, happened => happened.Warning == WarningKind.SubscriptionsLapsed);
    }

    [Fact]
    public void A_new_run_that_only_publishes_ends_the_consumers_of_the_last()
    {
        Publisher device = _world.AddPublisher(it => it.ClientId = null);
        device.Run(() => device.Core.Consumers.OpenSubscription("a"));
        _world.Settle();
        device.Link.IsDown = true;
        device.Run(() => device.Core.Consumers.OpenSubscription("b"));
        device.Kill();

        device.Link.IsDown = false;
        device.Start();
        _world.RunFor(TimeSpan.FromSeconds(1));

        Assert.Empty(_world.Broker.State.Queues);
    }

    [Fact]
    public void A_restarted_broker_wakes_a_subscriber_that_sends_no_keep_alive()
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.KeepAlive = TimeSpan.Zero);
        _world.Broker.Kill(cutPower: true);
        _world.Broker.Start();

        _world.AddPublisher().Publish("a");
        _world.RunFor(TimeSpan.FromMilliseconds(500));

        Assert.Single(subscriber.Received);
    }

    [Fact]
    public void A_lapsed_subscriber_that_sends_no_keep_alive_is_woken_for_its_messages()
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.KeepAlive = TimeSpan.Zero);
        subscriber.Link.IsDown = true;
        _world.RunFor(TimeSpan.FromMinutes(2));
        subscriber.Link.IsDown = false;

        _world.AddPublisher().Publish("a");
        _world.RunFor(TimeSpan.FromSeconds(10));

        Assert.Single(subscriber.Received);
    }

    [Theory]
    [InlineData(0)]
    [InlineData(20)]
    [InlineData(600)]
    public void An_idle_subscriber_keeps_its_lease_and_gets_its_next_message_promptly(int keepAliveSeconds)
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.KeepAlive = TimeSpan.FromSeconds(keepAliveSeconds));
        Publisher publisher = _world.AddPublisher();

        foreach (int idleSeconds in new[] { 10, 50, 70, 3600 })
        {
            _world.RunFor(TimeSpan.FromSeconds(idleSeconds));
            publisher.Publish("a");
            _world.RunFor(TimeSpan.FromSeconds(2));
            Assert.Equal(publisher.Sent, subscriber.Received);
        }

        Assert.Equal(0, _world.Broker.State.FindClient(subscriber.Name).LeaseExpiredAt);
    }
}
