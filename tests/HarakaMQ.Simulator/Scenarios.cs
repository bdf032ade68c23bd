using HarakaMQ.Client.Core;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Simulator;

/// <summary>Whole runs that check safety under faults, heal, and then check that everything arrives and is cleared away.</summary>
internal static class Scenarios
{
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Topics(int seed, Faults faults)
    {
        var world = new World(seed, faults);
        Dice dice = world.Dice;
        world.Spared.Add(world.Subscribe("#"));
        world.Subscribe("orders.*", subscriber => subscriber.LongestHandling = dice.Milliseconds(1, 500));
        world.Subscribe(dice.Pick("#.eu", "*.eu.#", "alerts"), subscriber => subscriber.KeepAlive = TimeSpan.FromSeconds(dice.Pick(2, 20, 120)));
        world.Publish(["orders.eu", "orders.us", "alerts"], count: 400);
        world.Publish(["orders.eu", "orders.eu.urgent"], count: 400, publisher => publisher.ClientId = null);

        world.RunFor(TimeSpan.FromSeconds(dice.Pick(5, 20, 60)));
        world.HealAndSettle();

        world.CheckDeliveries();
        CheckNothingIsLeft(world);
        return world;
    }

    private static void CheckNothingIsLeft(World world)
    {
        foreach (ClientEvent happened in world.Devices.SelectMany(device => device.Events))
            world.Require(happened.Kind is ClientEventKind.Online or ClientEventKind.Offline, $"A client was told: {happened.Text}");

        world.Require(world.Broker.State.LogUse.References.Count == 0, "Empty queues still refer to the log.");
        world.RunUntil(() => world.Broker.Journal.Log.SegmentNumbers.Count() == 1, "the consumed segments were freed");
        foreach (Publisher publisher in world.Devices.OfType<Publisher>())
            world.RunUntil(() => publisher.Disk.Paths.Count(path => path.EndsWith(".log", StringComparison.Ordinal)) <= 3, "the outbox was freed");
    }
}
