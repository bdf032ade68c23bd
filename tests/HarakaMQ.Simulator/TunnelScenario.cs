using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>Devices with tunnels, whose UDP is blocked now and then, and for some of them for good. The tunnels break too.</summary>
internal static class TunnelScenario
{
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults & ~Faults.Upkeep, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        bool isRestless = true;
        world.Spared.Add(world.Subscribe("#", Equip));
        world.Subscribe("orders.*", Equip);
        world.Publish(["orders.eu", "orders.us", "alerts"], count: 400, Equip);
        world.Publish(["orders.eu", "alerts"], count: 400, Equip);
        world.RunFor(TimeSpan.FromSeconds(random.Pick(5, 20, 60)));
        isRestless = false;
        world.HealAndSettle();
        world.CheckDeliveries();
        Scenarios.CheckNothingIsLeft(world);
        return world;

        void Equip(Device device)
        {
            device.Tunnel = new Tunnel(device, random.Pick(world.Brokers)) { Delay = random.Milliseconds(0.1, 200) };
            Disturb(device);
        }

        void Disturb(Device device)
        {
            if (!isRestless)
                return;

            if (random.Chance(0.7))
                device.IsUdpBlocked = random.Chance(0.5);
            else
                device.Tunnel!.Break();
            world.Clock.After(random.Milliseconds(200, 20_000), () => Disturb(device));
        }
    }
}
