using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>
/// Unkind traffic on small, unequal disks: topics, headers and lifetimes change with every message, and most subscribers sleep or are
/// stuck. Beside the deliveries it checks the brokers' bounds at every step, restarts included.
/// </summary>
internal static class FleetScenario
{
    private const int Subscribers = 24;

    // What passes a full disk's guard: the bundle that fills it, acks, hellos, and the pages of what is applied afterwards.
    private const int DiskSlackBytes = 384 * 1024;

    private const int ReservedBytes = 1024 * 1024;

    // Two checkpoints are kept while a third is written, however empty the queues are.
    private const int CheckpointsBytes = 3 * 192 * 1024;

    private static readonly string[] Topics =
        [.. Enumerable.Range(0, 12).Select(number => $"trucks.{number / 3}.{(number % 3 == 0 ? "alarm" : $"sensor{number % 3}")}")];

    private static readonly string[] Filters = ["#", "trucks.#", "trucks.#", "trucks.1.*", "*.*.alarm", "#.sensor1", "trucks.2.alarm"];

    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0, configure: options => options with
        {
            MaxDiskBytes = seed % 3 == 0 ? options.MaxDiskBytes : 256 * 1024,
            DeliveryEntries = seed % 5 == 0 ? options.DeliveryEntries : 512,
        });
        SeededRandom random = world.Random;
        if (seed % 3 == 0)
            GiveSmallDisks(world);
        world.Spared.Add(world.Subscribe("#"));
        Subscriber[] fleet = [.. Enumerable.Range(0, Subscribers).Select(_ => world.Subscribe(random.Pick(Filters)))];
        foreach (Subscriber subscriber in fleet)
        {
            subscriber.IsStuck = random.Chance(0.4);
            if (random.Chance(0.4))
                subscriber.Kill();
        }

        bool isBudgeted = world.Broker.State.Version.BoundsDispatch;
        world.Observers = () => CheckBounds(world, world.Foremost!, brokers, isBudgeted);
        for (int publishers = 0; publishers < 2; publishers++)
        {
            world.Publish(Topics, count: 300, publisher =>
            {
                publisher.TopicChanges = 1;
                publisher.Envelop = topic => Envelop(random, topic);
            });
        }

        world.RunFor(TimeSpan.FromSeconds(random.Pick(5, 20, 60)));
        foreach (Subscriber subscriber in fleet)
        {
            subscriber.IsStuck = false;
            subscriber.Run(() => { });
        }

        world.HealAndSettle();
        world.CheckDeliveries();
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Retained.All.Count == 0), "the retained values expired");
        Scenarios.CheckNothingIsLeft(world, mayBlock: true);
        world.Require(world.Brokers.All(broker => broker.State.Context.Budget.Used == 0), "Empty queues still use the delivery budget.");
        return world;
    }

    // A write past a disk's end fails the run, so a broker must live and start again within its reserve.
    private static void GiveSmallDisks(World world)
    {
        foreach (BrokerMachine broker in world.Brokers)
        {
            broker.Kill();
            broker.Disk.CapacityBytes = ReservedBytes + CheckpointsBytes + (world.Random.Pick(128, 256, 8192) * 1024);
            broker.Options = broker.Options with
            {
                ReservedDiskBytes = ReservedBytes,
                MaxSegmentBytes = Math.Min(broker.Options.MaxSegmentBytes, 32 * 1024),
            };
            broker.Start();
            world.Settle();
        }
    }

    private static Envelope Envelop(SeededRandom random, string topic)
    {
        long? lifetime = random.Pick<long?>(null, null, null, 200, 4000, (long)TimeSpan.FromDays(900).TotalMilliseconds);
        byte[]? properties = random.Chance(0.5) ? [0x91, (byte)random.Next(0, 100)] : null;
        return new Envelope(topic, Retain: lifetime == 4000, ExpiresAfterMs: lifetime, Properties: properties);
    }

    private static void CheckBounds(World world, BrokerMachine broker, int brokers, bool isBudgeted)
    {
        // Members that are cut off from each other may each fill the limit, and then copy each other's logs.
        long logBound = (broker.Options.MaxDiskBytes + DiskSlackBytes) * brokers;
        world.Require(broker.Journal.Logs.Bytes <= logBound, $"{broker.Name} stores {broker.Journal.Logs.Bytes} bytes.");

        // Beyond the budget each consumer has its least share, and an ack or a cancel may have split an entry.
        DeliveryBudget budget = broker.State.Context.Budget;
        world.Require(
            !isBudgeted || budget.Used <= (broker.Options.DeliveryEntries / 2) + (4 * Subscribers),
            $"{broker.Name} holds {budget.Used} entries of deliveries.");
    }
}
