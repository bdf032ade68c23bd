using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>
/// A group whose readers come and go, subscriptions that start in a history, and commands and requests with deadlines. One plain
/// subscription's table is the measure of all others, for the order and for each message's id, publisher and date.
/// </summary>
internal static class BackEndScenario
{
    private const string Readings = "trucks.#";

    private static readonly string[] Topics =
        [.. Enumerable.Range(0, 12).Select(it => $"trucks.{it / 2}.{(it % 2 == 0 ? "fuel" : "load")}")];

    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults & ~Faults.Upgrade, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Version.HasDates), "the cluster has version 2");

        var whole = new QueueLimits(1L << 30, KeepMs: 86_400_000);
        QueueLimits kept = random.Pick(whole, whole, whole with { MaxBytes = 16_384 }, whole with { KeepMs = 4000 });
        world.Require(!world.Ask(new AdminCommand(AdminVerb.KeepHistory, Readings) { Limits = kept }).IsRefusal, "No history is kept.");

        (Table all, Table shared) = (new(world), new(world));
        var group = new SubscriptionSettings { Group = "ingest", Order = random.Pick(OrderKey.Topic, OrderKey.Publisher, OrderKey.None) };
        var caller = new Caller(world) { IsBusy = true };
        Service[] replicas =
            [.. Enumerable.Range(0, 3).Select(_ => new Service(world, Readings, group, shared.Insert) { IsRestless = true })];
        _ = new Service(world, Readings, new SubscriptionSettings { Name = "all" }, all.Insert);
        _ = new Service(world, "doors.*", new SubscriptionSettings { Name = "commands" }, caller.Serve);
        for (int servers = 0; servers < 2; servers++)
            _ = new Service(world, "doors.*", new SubscriptionSettings { Group = "doors", Serves = true }, caller.Serve);
        world.Devices.Where(device => device != caller).ToList().ForEach(device => device.Start());
        world.RunUntil(() => world.Devices.All(device => device == caller || device.IsSettled), "all have subscribed");

        caller.Start();
        world.Observers = caller.NoteDates;
        Publisher[] trucks = [.. Enumerable.Range(0, 3).Select(_ => world.Publish(Topics, count: 250, it => it.TopicChanges = 0.7))];
        Latecomer[] latecomers = [.. Enumerable.Range(0, 3).Select(_ => ComeLate(world))];
        world.RunFor(TimeSpan.FromSeconds(random.Pick(5, 20, 60)));
        caller.IsBusy = false;
        Array.ForEach(replicas, replica => replica.IsRestless = false);
        world.HealAndSettle();

        Array.ForEach(trucks, truck => CheckAllArrived(world, truck, all));
        CheckGroup(world, group.Order, shared, all);
        Array.ForEach(latecomers, latecomer => CheckReplay(world, latecomer, all, isWhole: kept == whole));
        CheckCallsWork(world, caller);
        CheckHistoryEnds(world, kept);
        return world;
    }

    private static Latecomer ComeLate(World world)
    {
        SeededRandom random = world.Random;
        long since = random.Chance(0.5) ? SubscriptionSettings.Start : (world.Broker.Date / 1000) + random.Next(0, 8000);
        var latecomer = new Latecomer(random.Pick("", "", ".fuel"), since, new Table(world));
        string filter = latecomer.Ending == "" ? Readings : "trucks.*" + latecomer.Ending;
        var service = new Service(world, filter, new SubscriptionSettings { Since = since }, latecomer.Table.Insert);
        world.Clock.After(random.Between(TimeSpan.Zero, TimeSpan.FromSeconds(20)), service.Start);
        return latecomer;
    }

    private static void CheckAllArrived(World world, Publisher truck, Table all)
    {
        Letter[] got = [.. all.Rows.Where(row => row.Publisher.EndsWith(truck.Name, StringComparison.Ordinal)).Select(row => row.Letter)];
        world.Require(got.SequenceEqual(truck.Sent.Except(truck.Excused.Except(got))), $"{truck.Name}'s letters are not each there once.");
    }

    private static void CheckGroup(World world, OrderKey order, Table shared, Table all)
    {
        Func<Row, string> keyOf = row => order switch { OrderKey.Topic => row.Topic, OrderKey.Publisher => row.Publisher, _ => row.Id };
        world.Require(
            shared.Rows.OrderBy(keyOf, StringComparer.Ordinal).SequenceEqual(all.Rows.OrderBy(keyOf, StringComparer.Ordinal)),
            $"The group has {shared.Rows.Count} of {all.Rows.Count} rows, or they are not in order by {order}.");
    }

    private static void CheckReplay(World world, Latecomer latecomer, Table all, bool isWhole)
    {
        Row[] matching = [.. all.Rows.Where(row => row.Topic.EndsWith(latecomer.Ending, StringComparison.Ordinal))];
        List<Row> got = latecomer.Table.Rows;
        world.Require(got.SequenceEqual(matching.TakeLast(got.Count)), $"A subscription from {latecomer.Since} has a gap or a repeat.");
        world.Require(
            !isWhole || matching.SkipLast(got.Count).All(row => row.Timestamp.ToUnixTimeMilliseconds() < latecomer.Since),
            $"A subscription from {latecomer.Since} began too late.");
    }

    private static void CheckCallsWork(World world, Caller caller)
    {
        // Those whose lease ran out learn of it at their next keep-alive.
        world.RunFor(TimeSpan.FromMinutes(1), withFaults: false);
        world.Settle();
        foreach ((bool isRequest, bool atMostOnce) in new[] { (false, false), (true, false), (false, true), (true, true) })
        {
            int number = -1;
            caller.Run(() => number = caller.Send("doors.1", TimeSpan.FromMinutes(5), isRequest, atMostOnce));
            world.RunUntil(
                () => (isRequest ? caller.Answered : caller.Ran).Contains(number), $"a call ({isRequest}, {atMostOnce}) was served");
        }

        caller.Results.Clear();
        caller.Run(() => caller.Send("windows.1", TimeSpan.FromMinutes(5), isRequest: true, atMostOnce: false));
        world.RunUntil(() => caller.Results.Exists(it => it.Result.Reply.Code == ReplyCode.NoRoute), "an unserved request came back");
        foreach (ResultReport report in world.Devices.SelectMany(device => device.Results))
            world.Require(report.Result.Reply.Code is ReplyCode.Success or ReplyCode.NoRoute, $"Refused: {report.Result.Reply.Text}");
    }

    private static void CheckHistoryEnds(World world, QueueLimits kept)
    {
        world.Require(world.Broker.State.Histories.Single().Bytes <= kept.MaxBytes, "The history is past its size.");
        if (kept.KeepMs > 60_000)
            world.Require(!world.Ask(new AdminCommand(AdminVerb.DropHistory, Readings)).IsRefusal, "The history was not dropped.");
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Context.LogUse.IsEmpty), "nothing referred to the log");
        world.RunUntil(
            () => world.Brokers.All(broker => broker.Journal.Logs.All.All(member => member.Log.SegmentNumbers.Count() == 1)),
            "the history's segments were freed");
    }

    private sealed record Latecomer(string Ending, long Since, Table Table);
}
