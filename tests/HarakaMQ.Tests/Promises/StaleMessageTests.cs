using System.Globalization;
using HarakaMQ.Client.Events;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Tests.Promises;

/// <summary>The app is told once of each message that passes its time in the outbox.</summary>
public sealed class StaleMessageTests
{
    [Fact]
    public void One_that_goes_into_several_sessions_is_reported_once_and_so_is_an_earlier_one_that_goes_stale_later()
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("#");
        Publisher truck = world.AddPublisher();
        truck.Envelop = topic => new Envelope(topic) { Validity = truck.ValidFor(TimeSpan.FromSeconds(topic == "stale" ? 0 : 30)) };
        truck.Publish("in-time");
        world.Settle();

        truck.Link.IsDown = true;
        truck.Publish("lost");
        truck.Publish("stale");
        world.RunFor(TimeSpan.FromSeconds(2));
        Assert.Equal(1, Reported());

        world.RunFor(TimeSpan.FromMinutes(5));
        truck.Link.IsDown = false;
        world.RunUntil(() => truck.IsSettled, "the outbox was empty");
        world.RunFor(TimeSpan.FromSeconds(2));

        Assert.Equal(2, Reported());
        Assert.Single(subscriber.Received);

        int Reported() => truck.Events.Where(it => it.Warning == WarningKind.MessagesExpired)
            .Sum(it => int.Parse(it.Text.Split(' ')[0], CultureInfo.InvariantCulture));
    }
}
