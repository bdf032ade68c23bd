using HarakaMQ.Broker.Repair;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Folders;
using HarakaMQ.Storage.Repair;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Simulator;

/// <summary>
/// A broker grows into a cluster, comes back from a backup or its last survivor, and may grow again. One subscriber takes nothing until
/// the end, so its queue has messages of every stage. Backups are taken throughout.
/// </summary>
internal static class GrowthScenario
{
    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults)
    {
        faults &= ~(Faults.Wipe | Faults.Upkeep | Faults.Upgrade | Faults.Divergence | Faults.BadClocks);
        var world = new World(seed, faults, isEncrypted: seed % 2 == 0);
        world.Spared.Add(world.Subscribe("#"));
        Subscriber laggard = world.Subscribe("*.us", subscriber => subscriber.IsStuck = true);
        RunStage(world);
        Grow(world);
        StandAlone(world, fromBackup: world.Random.Chance(0.5));
        RunStage(world);
        if (world.Random.Chance(0.5))
            Grow(world);

        laggard.IsStuck = false;
        laggard.Run(() => { });
        world.HealAndSettle();
        world.CheckDeliveries();
        world.RunUntil(
            () => world.Brokers.All(broker => broker.Journal.Logs.All.Count == world.Brokers.Count), "the earlier stages' logs were freed");
        return world;
    }

    /// <summary>The state of a standalone broker's folder, which <c>haraka verify</c> must accept.</summary>
    public static BrokerState Verify(World world, Disk disk)
    {
        var copy = new Disk(world.Random);
        disk.CopyTo(copy);
        var options = new EngineOptions(BackupTaker.Backup);
        FolderFormat.Check(copy, options.Directory, BrokerFolder.Contents);
        var findings = new Findings(copy, options.Directory);
        new BrokerSalvage(findings, date: 0).Check("scratch");
        world.Require(findings.Damage.Count == 0, findings.Summary);
        using var journal =
            new Journal(copy, options, self: 0, new CheckpointStore(copy, options, NullLogger.Instance), NullLogger.Instance);
        return journal.State;
    }

    private static long Backlog(BrokerState state) =>
        state.Queues.Values.Where(queue => queue.Filter == "*.us").Sum(queue => queue.Ready + queue.Unacked);

    private static void Grow(World world)
    {
        world.Broker.Kill(cutPower: world.Random.Chance(0.5));
        world.Grow();
        world.Random.Pick(world.Brokers).CrashAfter(world.Random.Next(40), cutPower: true);
        RunStage(world);
    }

    private static void RunStage(World world)
    {
        // The first machine is the one that lasts, and a standalone broker's clients go only by their settings.
        world.Publish(["orders.eu", "orders.us", "alerts"], count: 200, publisher => publisher.Given = [world.Brokers[0].Host]);
        world.RunFor(TimeSpan.FromSeconds(world.Random.Pick(1, 5, 20)));

        long before = world.Brokers.Max(broker => broker.IsRunning ? Backlog(broker.State) : 0);
        var taker = new BackupTaker(world);
        taker.Start();
        taker.CrashAfter(world.Random.Next(60), cutPower: true);
        world.RunFor(TimeSpan.FromSeconds(world.Random.Pick(1, 10)));
        world.FaultInjector.Heal();
        Quiesce(world);
        world.Require(Backlog(Verify(world, taker.Disk)) >= before, "A backup lacks what was committed before it began.");
    }

    private static void Quiesce(World world) => world.RunUntil(
        () => world.AreBrokersSettled && world.Devices.All(device => device is Subscriber { IsStuck: true } || device.IsSettled)
            && world.Broker.State.Queues.Values.All(queue => queue.Filter != "#" || queue.Ready + queue.Unacked == 0),
        "all was confirmed");

    private static void StandAlone(World world, bool fromBackup)
    {
        Machine source = fromBackup ? new BackupTaker(world) : world.Random.Pick(world.Brokers);
        source.Start();
        Quiesce(world);

        // A survivor that loses its last cut must guess, and reports that what was just acknowledged may come again.
        if (source is BrokerMachine survivor)
            world.RunUntil(() => survivor.IsRunning && survivor.Node.Cuts.HasSynced(survivor.Node.Cuts.Last), "the survivor had synced");
        BrokerMachine broker = world.Dissolve();
        if (source != broker)
            source.Disk.CopyTo(broker.Disk);
        if (!fromBackup)
            new Survivor(broker.Disk, broker.Options.Directory, broker.Date).MakeStandalone();
        Verify(world, broker.Disk);
        broker.Refusal = null;
        broker.Start();
    }
}
