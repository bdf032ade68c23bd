using HarakaMQ.Client.Core;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>
/// Megabytes from one busy process, so that datagrams and windows grow, sends take turns, and outboxes use their segments again.
/// </summary>
internal static class BulkScenario
{
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        world.Spared.Add(world.Subscribe("#"));
        world.Subscribe("*.odd");

        var slots = new SendSlots();
        for (int count = 0; count < 2; count++)
        {
            world.Publish(["bulk.odd", "bulk.even"], count: 800, publisher =>
            {
                (publisher.Slots, publisher.LongestPause) = (slots, random.Milliseconds(5, 200));
                (publisher.LargeBodies, publisher.Flushes, publisher.TopicChanges) = (0.9, 0.02, 1);
            });
        }

        world.FaultInjector.Begin();
        foreach (Device device in world.Devices)
        {
            Link link = device.Link;
            (link.Delay, link.Jitter) = (TimeSpan.FromMilliseconds(random.Pick(0.05, 0.05, 20)), TimeSpan.FromMilliseconds(0.01));
            (link.Loss, link.Corruption) = (link.Loss / 10, link.Corruption / 10);
            link.MaxDatagramBytes = random.Pick(65_000, 65_000, 8972, 1472);
        }

        // Other connections of the process take their turns too.
        for (int second = 0; second < 10; second++)
        {
            for (int others = random.Pick(0, 1000); others > 0; others--)
                slots.Take(world.Clock.Now);
            world.RunFor(TimeSpan.FromSeconds(1));
        }

        world.HealAndSettle();
        world.CheckDeliveries();
        Scenarios.CheckNothingIsLeft(world);
        return world;
    }
}
