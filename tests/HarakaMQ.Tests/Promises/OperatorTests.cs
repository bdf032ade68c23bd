using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Tests.Formats.Staging;

namespace HarakaMQ.Tests.Promises;

/// <summary>An operator's command loses nothing but what it was asked to delete.</summary>
public sealed class OperatorTests
{
    private static readonly AdminCommand Redrive = new(AdminVerb.Redrive, "parked.sample/till");

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void A_redrive_leaves_parked_what_would_push_the_oldest_out_and_returns_it_later_in_order(int brokers)
    {
        var stage = Stage.Create(Samples.Version1, seed: 1, brokers);
        string[] parked = [.. Enumerable.Range(0, 30).Select(number => $"{number}".PadRight(number % 3 == 0 ? 2000 : 200))];
        string tooLarge = new('x', 9000);
        Park(stage, new Envelope("t"), [tooLarge, .. parked]);
        stage.Ask(new AdminCommand(AdminVerb.Limit, "sample/till:t") { Limits = new QueueLimits(8000, DropsOldest: true) });
        stage.Send(new Envelope("t"), "fresh");

        Assert.Contains("would drop its oldest", stage.World.Ask(Redrive).Text);
        List<string> handled = Handle(stage);
        Assert.InRange(handled.Count, 2, parked.Length);
        while (!stage.World.Ask(Redrive).Text.StartsWith("Returned 0", StringComparison.Ordinal))
            handled.AddRange(Handle(stage));

        Assert.Equal(["fresh", .. parked], handled);
        Assert.Equal([tooLarge], stage.DrainQueue(Redrive.Name));
    }

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void A_redrive_leaves_parked_what_is_past_its_deadline(int brokers)
    {
        var stage = Stage.Create(Samples.Version1, seed: 1, brokers);
        Device sender = stage.Start("sender");
        Park(stage, new Envelope("t") { Validity = sender.ValidFor(TimeSpan.FromMinutes(1)) }, "late");
        Park(stage, new Envelope("t") { Validity = sender.ValidFor(TimeSpan.FromHours(1)) }, "in time");
        stage.World.RunFor(TimeSpan.FromMinutes(2));

        Assert.StartsWith("Returned 1 message(s)", stage.World.Ask(Redrive).Text);

        Assert.Equal(["in time"], Handle(stage));
        Assert.Equal(["late"], stage.DrainQueue(Redrive.Name));
    }

    [Fact]
    public void A_history_is_not_dropped_under_a_replay_that_was_logged_just_before()
    {
        var world = new World(1);
        world.Ask(new AdminCommand(AdminVerb.KeepHistory, "*") { Limits = new QueueLimits(1L << 30, KeepMs: 86_400_000) });
        Publisher publisher = world.AddPublisher();
        for (int sent = 0; sent < 5000; sent++)
        {
            publisher.Publish("a");
            world.Settle();
        }

        var replayed = new Table(world);
        var service = new Service(world, "*", new SubscriptionSettings { Since = SubscriptionSettings.Start }, replayed.Insert);
        long end = world.Broker.Journal.Log.End;
        service.Start();
        world.RunUntil(() => world.Broker.Journal.Log.End > end, "the subscription was logged");
        Assert.Empty(world.Broker.State.Histories[0].History.Replays.All);

        Assert.Contains("has just begun", world.Ask(new AdminCommand(AdminVerb.DropHistory, "*")).Text);
        world.RunUntil(() => replayed.Rows.Count == 5000, "all was replayed");
    }

    private static void Park(Stage stage, Envelope envelope, params string[] bodies)
    {
        Device till = stage.Start("till");
        PrefetchBuffer inbox = stage.Read(till, Stage.Subscribe("t"));
        foreach (string body in bodies)
        {
            stage.Send(envelope, body);
            stage.SettleNext(till, inbox, Disposition.Park, "It failed.");
        }

        stage.Stop(till);
    }

    private static List<string> Handle(Stage stage)
    {
        Device till = stage.Start("till");
        PrefetchBuffer inbox = stage.Read(till, Stage.Subscribe("t"));
        stage.World.RunFor(TimeSpan.FromSeconds(3));
        List<string> bodies = [];
        while (till.Core.Consumers.TryTake(inbox, till.Now, out Delivered next))
        {
            bodies.AddRange(Stage.Bodies([next]));
            till.Run(() => till.Core.Consumers.Settle(inbox, next.Receipt, Disposition.Acknowledge, null));
        }

        stage.Stop(till);
        return bodies;
    }
}
