using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>Brokers that are joined by uplinks, each with its own devices and faults, while the links between them suffer too.</summary>
internal static class UplinkScenario
{
    /// <summary>Two sites, one of which may be a cluster, and a hub. Messages go up, down, and from one site to the other.</summary>
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        // A site cannot have an uplink while its hub is of release 1.
        faults &= ~Faults.Upgrade;
        var hub = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0);
        var one = new World(seed, faults, neighbour: hub);
        var two = new World(seed, faults, brokers: seed % 4 < 2 ? brokers : 1, neighbour: hub);
        one.LinkTo(hub, "one", send: ["up.one.#"], receive: ["down.#"]);
        two.LinkTo(hub, "two", send: ["up.two.#", "both.#"], receive: ["down.two", "up.one.#", "both.#"]);
        hub.RunUntil(() => one.Connected is not null && two.Connected is not null, "both sites were connected");

        Subscribe(hub, "up.#", "both.#");
        Subscribe(one, "down.#");
        Subscribe(two, "up.#", "down.two", "both.#");
        one.Publish(["up.one.a", "up.one.b", "local"], count: 300);
        one.Publish(["up.one.a"], count: 100);
        two.Publish(["up.two", "both.two"], count: 300);
        hub.Publish(["down.one", "down.two", "both.hub"], count: 300);
        Finish(faults, hub, one, two);
        return hub;
    }

    /// <summary>Three brokers, each a site of the next. Messages go round one way, or with an odd seed, both ways.</summary>
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Ring(int seed, Faults faults)
    {
        var first = new World(seed, faults);
        World[] ring = [first, new(seed, faults, neighbour: first), new(seed, faults, neighbour: first)];
        foreach ((int index, World site) in ring.Index())
            site.LinkTo(ring[(index + 1) % ring.Length], $"site{index}", send: ["#"], receive: seed % 2 == 1 ? ["#"] : []);
        first.RunUntil(() => ring.All(site => site.Connected is not null && site.AreBrokersSettled), "the ring was closed");

        Array.ForEach(ring, site => Subscribe(site, "#"));
        Array.ForEach(ring, site => site.Publish(["a", "b"], count: 200));
        Finish(faults, ring);
        return first;
    }

    private static void Subscribe(World world, params string[] filters) =>
        Array.ForEach(filters, filter => world.Spared.Add(world.Subscribe(filter)));

    private static void Finish(Faults faults, params World[] worlds)
    {
        SeededRandom random = worlds[0].Random;
        Array.ForEach(worlds, world => world.FaultInjector.Begin());
        for (int round = random.Pick(2, 5, 12); round > 0; round--)
        {
            foreach (World hub in worlds.Where(_ => faults.HasFlag(Faults.Network)))
                hub.Sites.ForEach(path => Disturb(hub, path));
            worlds[0].RunFor(TimeSpan.FromSeconds(5));
        }

        foreach (World world in worlds)
        {
            world.FaultInjector.Heal();
            world.Sites.ForEach(path => path.Link.Heal());
        }

        while (Array.Find(worlds, world => !world.IsSettled) is { } busy)
            busy.Settle();
        Array.ForEach(worlds, world => world.HealAndSettle());
        Array.ForEach(worlds, world => world.CheckDeliveries());
    }

    private static void Disturb(World hub, UplinkPath path)
    {
        (SeededRandom random, Link link) = (hub.Random, path.Link);
        (link.Delay, link.Loss, link.BurstLoss) = (random.Milliseconds(1, 300), random.Pick(0, 0.1, 0.3), random.Pick(0, 0.8));
        (link.Repeats, link.Corruption, link.Jitter) = (random.Pick(0, 0.3), random.Pick(0, 0.1), link.Delay * random.Pick(0, 2));
        link.IsDown = random.Chance(0.2);
        path.Address = random.Chance(0.2) ? hub.NextAddress() : path.Address;
    }
}
