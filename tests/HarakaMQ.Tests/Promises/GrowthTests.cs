using HarakaMQ.Broker;
using HarakaMQ.Broker.Backup;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.Repair;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Folders;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Tests.Promises;

/// <summary>A folder goes from standalone to a member's and back, and is backed up, with nothing lost.</summary>
public sealed class GrowthTests
{
    private const int Messages = 300;

    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    [InlineData(3)]
    [InlineData(4)]
    public void Under_every_fault(int seed) => GrowthScenario.Run(seed, Faults.AllInCluster);

    [Fact]
    public void Growing_and_standing_alone_again_can_be_cut_short_at_each_step()
    {
        World world = WithBacklog();
        world.Broker.Kill();
        Listing[] listed = [World.ListingOf("broker"), World.ListingOf("a"), World.ListingOf("c")];
        BrokerOptions options = world.Broker.Options with { Cluster = new ClusterOptions(listed) };
        var config = new ClusterConfig(1, Seed.Cut, 0, [.. listed.Select((it, index) => new Member(it, 1 + (ulong)index, true))], []);

        Disk grown = AtEachStep(world, world.Broker.Disk, Grow, then: StandAlone);
        AtEachStep(world, grown, StandAlone, then: _ => { });

        void Grow(Disk disk)
        {
            Seed.Find(disk, options, NullLogger.Instance)?.Seal(config);
            Assert.Equal(1ul, new MemberFile(disk, options, world.Random.NextId).Id);
        }

        void StandAlone(Disk disk) => new Survivor(disk, options.Directory, world.Broker.Date).MakeStandalone();
    }

    [Fact]
    public void A_backup_that_is_cut_short_at_any_step_is_refused_or_whole()
    {
        World world = WithBacklog();
        int refused = 0;
        for (int step = 1, crashes = 1; crashes > 0; step++)
        {
            var taker = new BackupTaker(world) { Disk = { OperationsUntilCrash = step } };
            taker.Start();
            world.RunUntil(() => taker.IsDone || !taker.IsRunning, "it ended");
            crashes = taker.Crashes;
            taker.Disk.CutPower();

            if (taker.Disk.Paths.Any() && new BackupFolder(taker.Disk, BackupTaker.Backup).IsFree)
            {
                refused++;
                Assert.Contains("never finished", Assert.Throws<IOException>(() => FolderFormat.Check(taker.Disk, "data")).Message);
            }

            world.RunUntil(() => taker.IsDone, "it was done again");
            AssertWhole(world, taker.Disk);
        }

        Assert.InRange(refused, 15, 500);
    }

    [Fact]
    public void Two_folders_with_data_are_both_refused_and_stay_as_they_were()
    {
        World world = WithBacklog();
        BrokerMachine first = world.Broker;
        first.Kill();
        world.Grow();
        BrokerMachine second = world.Brokers[1];
        second.Kill();
        first.Disk.CopyTo(second.Disk);
        (first.Disk.BytesWritten, second.Disk.BytesWritten) = (0, 0);
        string[] paths = [.. first.Disk.Paths];
        second.Start();

        world.RunUntil(() => first.Refusal is not null && second.Refusal is not null, "both stopped");

        Assert.All([first, second], broker =>
        {
            Assert.Contains("such data too", broker.Refusal.Message);
            Assert.Equal(0, broker.Disk.BytesWritten);
            Assert.Equal(paths, broker.Disk.Paths);
        });
    }

    [Fact]
    public void The_empty_members_elect_nobody_while_the_data_is_away()
    {
        World world = WithBacklog();
        BrokerMachine seed = world.Broker;
        seed.Kill();
        world.Grow();
        BrokerMachine[] empty = [.. world.Brokers.Skip(1)];
        world.RunUntil(() => empty.All(broker => broker.Node.NodeInfo.ClusterConfig is not null), "they were members");
        seed.Kill();

        world.RunFor(TimeSpan.FromSeconds(30));
        Assert.All(empty, broker => Assert.Equal(0, broker.Node.Cuts.Last.Index));
        seed.Start();

        world.RunUntil(() => world.AreBrokersSettled, "the cluster was in step");
        Assert.All(world.Brokers, broker => Assert.Equal(Messages, broker.State.Queues.Values.Sum(it => it.Ready + it.Unacked)));
    }

    [Fact]
    public void Damage_in_a_log_that_is_left_of_a_cluster_is_found_and_repaired()
    {
        World world = WithBacklog(brokers: 3);
        var taker = new BackupTaker(world);
        taker.Start();
        world.RunUntil(() => taker.IsDone, "the backup was done");
        string segment = taker.Disk.Paths.Where(path => path.Contains(FolderLayout.ForeignFolder)).MaxBy(taker.Disk.LengthOf);
        taker.Disk.FlipBit(segment, (LogFormat.SegmentHeaderBytes + taker.Disk.LengthOf(segment).Value) / 2);

        var findings = new Findings(taker.Disk, BackupTaker.Backup);
        var salvage = new BrokerSalvage(findings, world.Broker.Date);
        salvage.Check("scratch");
        salvage.Repair();

        Assert.Contains(segment, Assert.Single(findings.Damage));
        long left = GrowthScenario.Verify(world, taker.Disk).Queues.Values.Sum(queue => queue.Ready + queue.Unacked);
        Assert.InRange(left, 1, Messages - 1);
        Assert.Contains(findings.Losses, loss => loss.StartsWith($"{Messages - left} message(s)", StringComparison.Ordinal));
    }

    private static World WithBacklog(int brokers = 1)
    {
        var world = new World(1, configure: options => options with { MaxSegmentBytes = 16_384, PageSpans = 2 }, brokers: brokers);
        world.Subscribe("#").Kill();
        Publisher publisher = world.Publish(["a", "b"], Messages);
        world.RunUntil(() => publisher.IsSettled && world.AreBrokersSettled, "all was confirmed");
        return world;
    }

    private static void AssertWhole(World world, Disk disk) =>
        Assert.Equal(Messages, GrowthScenario.Verify(world, disk).Queues.Values.Sum(queue => queue.Ready + queue.Unacked));

    /// <summary>Cuts the power at each step of a change, and repeats it. Returns the disk as the change leaves it.</summary>
    private static Disk AtEachStep(World world, Disk original, Action<Disk> change, Action<Disk> then)
    {
        for (int step = 0; ; step++)
        {
            var disk = new Disk(world.Random);
            original.CopyTo(disk);
            disk.OperationsUntilCrash = step;
            if (Record.Exception(() => change(disk)) is not { } crash)
            {
                Assert.InRange(step, 20, 500);
                disk.OperationsUntilCrash = -1;
                return disk;
            }

            Assert.IsType<CrashException>(crash);
            disk.CutPower();
            change(disk);
            then(disk);
            AssertWhole(world, disk);
        }
    }
}
