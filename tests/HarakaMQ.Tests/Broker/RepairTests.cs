using System.Text.RegularExpressions;
using HarakaMQ.Broker.Repair;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Tests.Broker;

/// <summary>Any file of a folder is flipped, zeroed, cut or deleted, and what a repair says it lost is all that is missing.</summary>
public sealed class RepairTests
{
    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 60)];

    [Theory, MemberData(nameof(Seeds))]
    public void A_repaired_broker_delivers_in_order_all_that_it_did_not_report_lost(int seed)
    {
        var world = new World(seed, configure: options => options with { MaxSegmentBytes = 8192, CheckpointBytes = 20_000, PageSpans = 4 });
        Subscriber sleeper = world.Subscribe("a", device => device.KeepAlive = TimeSpan.FromSeconds(1));
        sleeper.Kill();
        world.RunFor(TimeSpan.FromSeconds(10));
        Publisher publisher = world.Publish(seed % 2 == 0 ? ["a"] : ["a", "b", "c", "d", "e", "f"], count: 1000);
        world.RunUntil(() => publisher.IsSettled, "all was published");
        world.RunFor(TimeSpan.FromSeconds(5));
        world.Broker.Kill();
        Disk disk = world.Broker.Disk;
        (string path, byte[] damaged) = Damage(disk, world.Random);

        Findings findings = RepairDespiteCrash(disk, "data", () => CheckBroker(world));

        Assert.Empty(CheckBroker(world).Findings.Damage);
        if (findings.IsDamaged(path) && damaged is not null)
            Assert.Contains(disk.Paths, kept => kept.Contains(Findings.DamagedName) && Read(disk, kept).SequenceEqual(damaged));
        world.Broker.Start();
        publisher.Publish("a");
        sleeper.Start();
        world.Settle();
        Letter[] due = [.. publisher.Attempted.Where(sent => sent.Topic == "a").Select(sent => sent.Letter)];
        Assert.Equal(due.Intersect(sleeper.Received), sleeper.Received);
        Assert.Equal(due[^1], sleeper.Received[^1]);
        int missing = due.Length - sleeper.Received.Count;
        int fromQueue = Count(findings, @"^(\d+) message\(s\) of the queue");
        if (!findings.Losses.Exists(loss => loss.StartsWith("What was logged", StringComparison.Ordinal)))
            Assert.Equal(fromQueue, missing);
        else if (Count(findings, @"^(\d+) message\(s\) of the client") is > 0 and var published)
            Assert.InRange(missing, seed % 2 == 0 ? published + fromQueue : 0, published + fromQueue);
        Assert.True(world.Broker.State.Context.LogUse.IsEmpty && world.Broker.State.Context.Pages.Use.IsEmpty);
    }

    [Theory, MemberData(nameof(Seeds))]
    public void After_a_repair_a_group_and_a_history_give_what_is_left_in_order_and_free_it(int seed)
    {
        var world = new World(seed, configure: options => options with { MaxSegmentBytes = 8192, CheckpointBytes = 20_000, PageSpans = 4 });
        (Table shared, Table replayed) = (new(world), new(world));
        world.Ask(new AdminCommand(AdminVerb.KeepHistory, "*") { Limits = new QueueLimits(1L << 30, KeepMs: 86_400_000) });
        var replica = new Service(world, "*", new SubscriptionSettings { Group = "ingest" }, shared.Insert);
        replica.Start();
        world.Settle();
        replica.Kill();
        Publisher publisher = world.Publish(["a", "b", "c", "d", "e", "f"], count: 1000);
        world.RunUntil(() => publisher.IsSettled, "all was published");
        world.Broker.Kill();
        Damage(world.Broker.Disk, world.Random);

        RepairDespiteCrash(world.Broker.Disk, "data", () => CheckBroker(world));

        world.Broker.Start();
        replica.Start();
        new Service(world, "*", new SubscriptionSettings { Since = SubscriptionSettings.Start }, replayed.Insert).Start();
        world.Settle();
        foreach (Table table in new[] { shared, replayed })
        {
            Assert.NotEmpty(table.Rows);
            Assert.All(table.Rows.GroupBy(row => row.Topic, row => row.Letter.Number), numbers => Assert.Equal(numbers.Order(), numbers));
        }

        world.Ask(new AdminCommand(AdminVerb.DropHistory, "*"));
        world.RunUntil(() => world.Broker.State.Context is { LogUse.IsEmpty: true, Pages.Use.IsEmpty: true }, "all was freed");
    }

    [Fact]
    public void Acks_after_a_lost_message_never_remove_another()
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("a");
        Publisher publisher = world.AddPublisher();
        long[] positions = [.. Enumerable.Range(0, 5).Select(_ => PublishAndSettle())];
        subscriber.IsStuck = true;
        publisher.Publish("a");
        world.RunFor(TimeSpan.FromSeconds(1));
        world.Broker.Kill();
        world.Broker.Disk.FlipBit(Path.Combine("data", "log", "0000000001.log"), (int)positions[2] + 20);

        (Findings findings, Action repair) = CheckBroker(world);
        repair();
        world.Broker.Start();

        Assert.Contains($"1 message(s) of the client '{publisher.Name}', from number 3 of its run.", findings.Losses);
        Assert.Single(findings.Repeats);
        Assert.Equal(3, world.Broker.State.Queues.Values.Sum(queue => queue.Ready + queue.Unacked));

        long PublishAndSettle()
        {
            long position = world.Broker.Journal.Log.End;
            publisher.Publish("a");
            world.Settle();
            return position;
        }
    }

    [Theory, MemberData(nameof(Seeds))]
    public void A_repaired_outbox_sends_in_order_all_but_the_damaged_stretch(int seed)
    {
        var world = new World(seed);
        Subscriber subscriber = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();
        publisher.Publish("a", count: 10);
        world.Settle();
        publisher.Link.IsDown = true;
        for (int run = 0; run < 3; run++)
        {
            publisher.Publish("a", bodyBytes: 200, count: 200);
            world.RunFor(TimeSpan.FromSeconds(5));
            publisher.Kill();
            publisher.Start();
        }

        publisher.Kill();
        Damage(publisher.Disk, world.Random);

        Findings findings = RepairDespiteCrash(publisher.Disk, Device.Folder, CheckOutbox);

        Assert.Empty(CheckOutbox().Findings.Damage);
        publisher.Link.IsDown = false;
        publisher.Start();
        world.Settle();
        Letter[] missing = [.. publisher.Sent.Except(subscriber.Received)];
        Assert.Equal(publisher.Sent.Except(missing), subscriber.Received);
        if (missing.Length > 0)
        {
            Assert.Equal(missing.Length - 1, missing[^1].Number - missing[0].Number);
            Assert.Contains(
                findings.Losses, loss => loss.EndsWith($"the first {missing[0].Number - 10} unconfirmed.", StringComparison.Ordinal));
        }

        (Findings Findings, Action Repair) CheckOutbox()
        {
            var found = new Findings(publisher.Disk, Device.Folder);
            var salvage = new OutboxSalvage(found, world.Random.NextId);
            salvage.Check();
            return (found, salvage.Repair);
        }
    }

    [Fact]
    public void A_lost_sync_mark_does_not_turn_damage_into_a_torn_write()
    {
        var world = new World(1);
        world.Publish(["a"], count: 100);
        world.Settle();
        world.Broker.Kill();
        world.Broker.Disk.Delete(Path.Combine("data", "log", "synced"));
        world.Broker.Disk.FlipBit(Path.Combine("data", "log", "0000000001.log"), 1000);

        Assert.Throws<StorageDamagedException>(world.Broker.Start);
        Assert.Single(CheckBroker(world).Findings.Damage);
    }

    [Fact]
    public void A_member_passes_no_damaged_segment_on_to_a_newcomer()
    {
        var world = new World(1, configure: options => options with { MaxSegmentBytes = 8192, CheckpointBytes = 20_000 }, brokers: 3);
        Subscriber sleeper = world.Subscribe("a");
        sleeper.Kill();
        Publisher publisher = world.Publish(["a"], count: 1500);
        world.RunUntil(() => publisher.IsSettled, "all was published");
        world.RunFor(TimeSpan.FromSeconds(5));
        (BrokerMachine damaged, BrokerMachine wiped) = (world.Brokers[0], world.Brokers[2]);
        foreach (string path in damaged.Disk.Paths.Where(
            path => path.EndsWith("2.log", StringComparison.Ordinal) && !path.Contains("index")))
        {
            damaged.Disk.FlipBit(path, 100);
        }

        wiped.Kill();
        wiped.Disk.Wipe();
        wiped.Start();
        world.RunFor(TimeSpan.FromMinutes(1));

        Assert.True(wiped.Quorum.IsCurrent);
        Assert.Equal(0, damaged.Node.Pongs.Make(damaged.Now).Checkpoint);
        Assert.All(wiped.Journal.Logs.All, copy =>
        {
            using SegmentSet files = copy.Log.OpenAgain(copy.Log.SegmentNumbers);
            Assert.All(copy.Log.SegmentNumbers, it => files.Verify(it, copy.Log.End));
        });
    }

    /// <summary>The first try may lose power at any step. Returns what the user was first told.</summary>
    private static Findings RepairDespiteCrash(Disk disk, string folder, Func<(Findings Findings, Action Repair)> check)
    {
        (Findings findings, Action repair) = check();
        try
        {
            disk.OperationsUntilCrash = disk.Random.Chance(0.5) ? disk.Random.Next(80) : -1;
            if (findings.Damage.Count > 0)
                repair();
        }
        catch (CrashException)
        {
            disk.CutPower();
            RepairJournal.Undo(disk, folder);
            (findings, repair) = check() is var again && again.Findings.Losses.Count > 0 ? again : (findings, again.Repair);
            if (again.Findings.Damage.Count > 0)
                repair();
        }

        disk.OperationsUntilCrash = -1;
        disk.CutPower();
        return findings;
    }

    private static (Findings Findings, Action Repair) CheckBroker(World world)
    {
        var findings = new Findings(world.Broker.Disk, "data");
        var salvage = new BrokerSalvage(findings, world.Broker.Date);
        salvage.Check("scratch");
        world.Broker.Disk.DeleteDirectory("scratch");
        world.Broker.Disk.SyncDirectory("scratch");
        return (findings, salvage.Repair);
    }

    private static int Count(Findings findings, string pattern) =>
        findings.Losses.Select(loss => Regex.Match(loss, pattern)).Where(match => match.Success).Sum(
            match => int.Parse(match.Groups[1].Value, null));

    private static (string Path, byte[] Left) Damage(Disk disk, SeededRandom random)
    {
        string path =
            random.Pick([.. disk.Paths.Where(path => Path.HasExtension(path) || disk.Random.Chance(0.5))]);
        int length = (int)disk.LengthOf(path);
        int offset = random.Chance(0.1) ? random.Next(Math.Min(length, 40)) : random.Next(length);
        using (IFile file = disk.Open(path))
        {
            random.Pick<Action>(
                () => disk.FlipBit(path, offset),
                () => file.Write(offset, new byte[Math.Min(length - offset, random.Pick(512, length))]),
                () => file.Truncate(offset),
                () => disk.Delete(path))();
            file.Sync();
        }

        disk.SyncDirectory(Path.GetDirectoryName(path));
        return (path, disk.LengthOf(path) is null ? null : Read(disk, path));
    }

    private static byte[] Read(Disk disk, string path)
    {
        using IFile file = disk.Open(path);
        byte[] bytes = new byte[file.Length];
        file.Read(0, bytes);
        return bytes;
    }
}
