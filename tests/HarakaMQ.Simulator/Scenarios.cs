using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>
/// Whole runs that check safety under faults, heal, and then check that everything arrives and is cleared away. Those with an even seed are
/// encrypted.
/// </summary>
internal static class Scenarios
{
    /// <summary>Most clusters are three voters, and some have a replica.</summary>
    public static int BrokersFor(int seed) => seed % 3 == 0 ? 4 : 3;

    /// <summary>Two publishers and four subscribers: each message arrives once, in one order for all.</summary>
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Topics(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        world.Spared.Add(world.Subscribe("#"));
        world.Subscribe("orders.*", subscriber => subscriber.LongestHandling = random.Milliseconds(1, 500));
        world.Subscribe(
            random.Pick("#.eu", "*.eu.#", "alerts"), subscriber => subscriber.KeepAlive = TimeSpan.FromSeconds(random.Pick(2, 20, 120)));

        // What waits for it is scattered over the log, so that segments are compacted under every fault.
        Subscriber laggard = world.Subscribe("*.us", subscriber => subscriber.IsStuck = random.Chance(0.5));
        world.Publish(["orders.eu", "orders.us", "alerts"], count: 400);
        world.Publish(["orders.eu", "orders.eu.urgent"], count: 400, publisher => publisher.ClientId = null);

        world.RunFor(TimeSpan.FromSeconds(random.Pick(5, 20, 60)));
        laggard.IsStuck = false;
        laggard.Run(() => { });
        world.HealAndSettle();

        world.CheckDeliveries();
        CheckNothingIsLeft(world);
        return world;
    }

    /// <summary>
    /// Workers compete for jobs and ack, requeue or reject each. Jobs that are rejected, expire or come back too often are
    /// dead-lettered to an auditor. Workers and auditor together must account for every job.
    /// </summary>
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Queues(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        var jobs = new QueueSettings(Durable: true, Exclusive: false, AutoDelete: false)
        {
            DeadLetterExchange = "amq.fanout",
            DeliveryLimit = random.Pick<long?>(null, 1, 4),
            MaxLength = random.Pick<long?>(null, null, 30),
            MessageTtlMs = random.Pick<long?>(null, null, 5000),
        };
        var book = new JobBook(world, jobs);
        Declaration[] topology =
        [
            new DeclareQueue("jobs", jobs),
            new DeclareQueue("dead", new QueueSettings(Durable: true, Exclusive: false, AutoDelete: false)),
            new Bind("dead", "amq.fanout", ""),
        ];
        Worker[] workers = [.. Enumerable.Range(0, 4).Select(number => new Worker(world, book, number == 0 ? "dead" : "jobs", topology))];
        Array.ForEach(workers, worker => worker.Start());
        world.Settle();
        world.Spared.Add(workers[0]);
        Publisher publisher = world.Publish(["jobs"], count: 500, it => it.Envelop = queue =>
            new Envelope(queue, Exchange: "", ExpiresAfterMs: book.NoteLife(random.Chance(0.1) ? random.Pick(0, 50, 3000) : null)));

        world.RunFor(TimeSpan.FromSeconds(random.Pick(5, 20, 60)));
        world.HealAndSettle();

        book.Check(publisher);
        CheckNothingIsLeft(world);
        return world;
    }

    /// <summary>
    /// Devices with wills come and go. A will is published only for a run that did not close, at most once for each time that
    /// it was set, and surely for a device that is gone for good.
    /// </summary>
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Wills(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults, brokers: brokers, isEncrypted: seed % 2 == 0);
        var mourner = new WillSubscriber(world);
        mourner.Start();
        world.Settle();
        world.Spared.Add(mourner);

        // A healed link may still take three seconds for a round trip, and a lease must be longer than that.
        WillClient[] testators = [.. Enumerable.Range(0, 3).Select(_ => new WillClient(world)
        {
            KeepAlive = TimeSpan.FromSeconds(world.Random.Pick(2, 5)),
        })];
        Array.ForEach(testators, testator => testator.Start());
        world.Observers = () => Array.ForEach(testators, testator => testator.NoteLapse());

        world.RunFor(TimeSpan.FromSeconds(world.Random.Pick(20, 90)));
        Array.ForEach(testators, testator => testator.Restless = false);
        world.HealAndSettle();

        world.RunFor(TimeSpan.FromMinutes(3), withFaults: false);
        int heard = mourner.Wills.Count;
        world.RunFor(TimeSpan.FromMinutes(1), withFaults: false);
        world.Require(mourner.Wills.Count == heard, "A will was published for a device that is alive.");

        testators[0].Kill();
        testators[1].Run(testators[1].CloseRun);
        world.RunFor(TimeSpan.FromSeconds(10), withFaults: false);
        testators[1].Kill();
        world.RunFor(TimeSpan.FromMinutes(1), withFaults: false);

        world.Require(
            mourner.Wills.Skip(heard).SequenceEqual([testators[0].Core.Outbox.Run]),
            "Of one killed and one closed device, not just the first was mourned.");
        foreach (IGrouping<ulong, ulong> wills in mourner.Wills.GroupBy(run => run))
        {
            WillClient.Life life = testators.Select(
                testator => testator.Lives.GetValueOrDefault(wills.Key)).Single(known => known is not null)!;
            world.Require(
                wills.Count() <= life.Lapses + (life.Closed ? 0 : 1), $"A will was published {wills.Count()} times for a run with {life}.");
        }

        return world;
    }

    /// <exception cref="BrokenPromiseException">A client was told of trouble, or space was not freed.</exception>
    public static void CheckNothingIsLeft(World world, bool mayBlock = false)
    {
        foreach (ClientEvent happened in world.Devices.SelectMany(device => device.Events))
        {
            bool isOfMinority = world.IsCluster && (happened.Text == Explanations.Isolated || happened.Kind == ClientEventKind.Unblocked);
            bool isOfFullDisk = mayBlock && happened.Kind is ClientEventKind.Blocked or ClientEventKind.Unblocked;
            world.Require(
                happened.Kind is ClientEventKind.Online or ClientEventKind.Offline || isOfMinority || isOfFullDisk,
                $"A client was told: {happened.Text}");
        }

        foreach (ResultReport report in world.Devices.SelectMany(device => device.Results))
            world.Require(report.Result.Reply.Code == ReplyCode.Success, $"A client was refused: {report.Result.Reply.Text}");

        world.Require(world.Broker.State.Context.LogUse.IsEmpty, "Empty queues still refer to the log.");
        world.RunUntil(
            () => world.Brokers.All(broker => broker.Journal.Logs.All.All(member => member.Log.SegmentNumbers.Count() == 1)),
            "the consumed segments were freed");
        foreach (Publisher publisher in world.Devices.OfType<Publisher>())
        {
            world.RunUntil(
                () => publisher.Disk.Paths.Count(path => path.EndsWith(".log", StringComparison.Ordinal)) <= 3, "the outbox was freed");
        }
    }
}
