using System.Text.RegularExpressions;
using HarakaMQ.Broker.Repair;
using HarakaMQ.Client.Hosting;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Tests.Broker;

/// <summary>Any file of a folder is flipped, zeroed, cut or deleted, and what a repair says it lost is all that is missing.</summary>
public sealed class RepairTests
{
    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 100)];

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
        (string path, byte[] damaged) = Damage(disk, world.Dice);

        Findings findings = CheckBroker(world);
        if (findings.Damage.Count > 0)
            new BrokerSalvage(findings, world.Broker.Date).Repair();
        disk.CutPower();

        Assert.Empty(CheckBroker(world).Damage);
        if (findings.IsDamaged(path) && damaged is not null)
            Assert.Equal(damaged, Read(disk, Path.Combine(findings.Originals, Path.GetRelativePath("data", path))));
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

        Findings findings = CheckBroker(world);
        new BrokerSalvage(findings, world.Broker.Date).Repair();
        world.Broker.Start();

        Assert.Contains($"1 message(s) of the client '{publisher.Name}', from number 3 of its run.", findings.Losses);
        Assert.Contains(findings.Losses, loss => loss.Contains("delivered again"));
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
        Damage(publisher.Disk, world.Dice);

        Findings findings = CheckOutbox();
        if (findings.Damage.Count > 0)
            new OutboxSalvage(findings, world.Dice.NextId).Repair();
        publisher.Disk.CutPower();

        Assert.Empty(CheckOutbox().Damage);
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

        Findings CheckOutbox()
        {
            var found = new Findings(publisher.Disk, Device.Folder);
            new OutboxSalvage(found, world.Dice.NextId).Check();
            return found;
        }
    }

    private static Findings CheckBroker(World world)
    {
        var findings = new Findings(world.Broker.Disk, "data");
        new BrokerSalvage(findings, world.Broker.Date).Check("scratch");
        world.Broker.Disk.DeleteDirectory("scratch");
        return findings;
    }

    private static int Count(Findings findings, string pattern) =>
        findings.Losses.Select(loss => Regex.Match(loss, pattern)).Where(match => match.Success).Sum(
            match => int.Parse(match.Groups[1].Value, null));

    private static (string Path, byte[] Left) Damage(Disk disk, Dice dice)
    {
        string path =
            dice.Pick([.. disk.Paths.Where(path => Path.HasExtension(path) || path.EndsWith("identity", StringComparison.Ordinal))]);
        int length = (int)disk.LengthOf(path);
        int offset = dice.Chance(0.1) ? dice.Next(Math.Min(length, 40)) : dice.Next(length);
        using (IFile file = disk.Open(path))
        {
            dice.Pick<Action>(
                () => disk.FlipBit(path, offset),
                () => file.Write(offset, new byte[Math.Min(length - offset, dice.Pick(512, length))]),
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
