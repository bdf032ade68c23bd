using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>A client's next run is another copy of it, or another version.</summary>
public sealed class SuccessorTests
{
    [Theory]
    [InlineData(1, 1)]
    [InlineData(2, 1)]
    [InlineData(3, 3)]
    [InlineData(4, 3)]
    public void A_copy_that_starts_in_mid_stream_repeats_at_most_the_message_in_a_handler(int seed, int brokers)
    {
        var world = new World(seed, brokers: brokers, isEncrypted: seed % 2 == 0);
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Version.AnnouncesHandover), "it had version 2");
        Subscriber older = world.Subscribe("t", it => it.LongestHandling = TimeSpan.FromMilliseconds(100));
        older.Link.Delay = TimeSpan.FromMilliseconds(30);
        Publisher publisher = world.AddPublisher();
        publisher.Publish("t", count: 400);
        world.RunUntil(() => older.Received.Count >= 100, "it was in mid-stream");

        Subscriber newer = world.Subscribe(
            "t", it => (it.ClientId, it.Key, it.Given) = (older.ClientId, older.Key, [world.Brokers[^1].Host]));
        world.RunUntil(
            () => older.Events[^1].Kind == ClientEventKind.Superseded && newer.Received.Contains(publisher.Sent[^1]), "it took over");

        Assert.Equal(publisher.Sent, older.Received.Union(newer.Received));
        Assert.InRange(older.Received.Intersect(newer.Received).Count(), 0, 1);
    }

    [Fact]
    public void A_client_goes_on_if_its_successor_vanishes_before_it_has_taken_over()
    {
        var world = new World(1);
        Subscriber older = world.Subscribe("t");
        var newer = new Device(world, "newer") { ClientId = older.ClientId };
        newer.Start();
        newer.Run(() => newer.Core.Consumers.OpenSubscription("t"));
        world.RunUntil(() => older.Core.Consumers.PausedUntil != Instant.Never, "it was told");
        newer.Kill();
        world.Broker.KillAndRestart(cutPower: false);

        world.AddPublisher().Publish("t");

        world.RunUntil(() => older.Received.Count == 1 || older.Events[^1].Kind == ClientEventKind.Superseded, "it went on or stopped");
        Assert.Single(older.Received);
    }

    [Fact]
    public void Only_the_subscriptions_that_a_run_never_takes_up_are_named_as_unread()
    {
        var world = new World(1);
        var app = new Device(world, "app");
        RunWith("t.#", "other", "late");
        app.Kill();
        world.AddPublisher().Publish("t.old", count: 7);
        world.RunFor(TimeSpan.FromSeconds(1));

        RunWith("t.new", "other", "late");
        world.RunFor(TimeSpan.FromMinutes(5));

        Assert.Equal(Explanations.Unread("t.#", 7), app.Events.Single(it => it.Warning == WarningKind.SubscriptionUnread).Text);

        void RunWith(params string[] filters)
        {
            app.Start();
            foreach (string filter in filters)
            {
                app.Run(() =>
                {
                    app.Core.Consumers.OpenSubscription(filter);
                    app.Core.NoteUse(filter);
                });
                world.RunFor(TimeSpan.FromSeconds(3));
            }
        }
    }
}
