using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Tests.Engine;

/// <summary>The committed version, and the state hashes that version 2 brings. tests/HarakaMQ.Upgrade has the real release 1.</summary>
public sealed class VersionTests
{
    private static readonly TimeSpan Long = TimeSpan.FromMinutes(2);

    [Fact]
    public void The_version_and_the_stamp_rise_only_when_every_member_is_up_and_supports_more()
    {
        var world = new World(1, configure: options => options with { MaxVersion = 1 }, brokers: 4);
        world.Subscribe("#");
        foreach (BrokerMachine broker in world.Brokers.SkipLast(1))
            Upgrade(world, broker);
        BrokerMachine replica = world.Brokers[^1];
        AssertVersion(world, 1);
        Assert.Equal(ReplyCode.NotImplemented, AnswerToPadding(world, "before").Code);

        replica.Kill();
        world.RunFor(Long);
        AssertVersion(world, 1);
        Assert.All(world.Brokers.SkipLast(1), broker => Assert.Null(broker.Node.Membership.VerifiedCut));

        Upgrade(world, replica);
        AssertVersion(world, 2);
        Assert.Equal(ReplyCode.PreconditionFailed, AnswerToPadding(world, "after").Code);
        Assert.All(world.Brokers, broker => Assert.NotNull(broker.Node.Membership.VerifiedCut));
        Assert.All(world.Brokers, broker => Assert.Equal(1, broker.Events.Count("LogVersionRaised")));
    }

    [Fact]
    public void A_raise_that_was_stranded_on_an_isolated_master_does_not_count()
    {
        var world = new World(1, configure: options => options with { MaxVersion = 1 }, brokers: 3);
        BrokerMachine master = world.Broker;
        Link[] links = [.. world.Brokers.SelectMany(other => new[] { master.LinkTo(other), other.LinkTo(master) })];

        Array.ForEach(links, link => link.IsDown = true);
        master.Run(() => master.Journal.Append(master.Now, new LogRecord { Kind = RecordKind.Tick, Client = "", Version = 2 }));
        world.RunFor(Long);
        Array.ForEach(links, link => link.IsDown = false);
        world.Settle();

        AssertVersion(world, 1);
    }

    [Fact]
    public void A_newcomer_that_is_too_old_is_not_admitted_until_it_is_upgraded()
    {
        var world = new World(1, brokers: 3);
        world.RunFor(TimeSpan.FromSeconds(5));
        BrokerMachine old = world.AddBroker("d");
        old.Options = old.Options with { MaxVersion = 1 };
        world.Broker.Ask(new MemberChange("d", World.ListingOf("d").Address), _ => { });
        world.RunFor(TimeSpan.FromSeconds(5));

        old.Start();
        world.RunFor(Long);

        Assert.Null(old.Node.NodeInfo.ClusterConfig);
        Assert.Contains(
            world.Broker.Events.Lines,
            line => line.Text.EndsWith("version 1, and the cluster has 2. Upgrade it.", StringComparison.Ordinal));
        Upgrade(world, old);
        AssertVersion(world, 2);
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void A_member_that_has_lost_a_backlog_and_deleted_its_segments_is_found_out_and_gets_it_back(bool isMaster)
    {
        var world = new World(
            1, configure: options => options with { MaxSegmentBytes = 16_384, CheckpointBytes = 32_768, PageSpans = 4 }, brokers: 3);
        Subscriber sleeper = world.Subscribe("#");
        sleeper.Kill();
        BrokerMachine victim = world.Brokers.First(broker => (broker == world.Broker) == isMaster);
        foreach (BrokerMachine broker in world.Brokers)
        {
            Publisher publisher = world.AddPublisher(it => it.Given = [broker.Host]);
            for (int number = 0; number < 100; number++)
                publisher.Publish($"news.{number % 5}", bodyBytes: 1000);
        }

        world.RunFor(Long);
        long bytes = victim.Journal.Log.Bytes;

        world.IsForgivingBackups = true;
        victim.Run(() => victim.State.Queues.Values.Single().Purge("a fault"));
        world.AddPublisher().Publish("news.last");
        world.RunUntil(() => victim.Journal.Log.Bytes < bytes / 2 || victim.CheckpointsFetched > 0, "it had acted on its wrong state");
        world.RunUntil(() => victim.CheckpointsFetched == 1 && victim.IsRunning && victim.Quorum.IsCurrent, "it had repaired itself");
        world.RunFor(Long);

        Assert.Equal(world.Brokers.Select(it => it == victim ? 1 : 0), world.Brokers.Select(it => it.Events.Count("LogStateDiverged")));
        Assert.Single(world.Brokers.Select(broker => StateHash.Of(broker.State)).Distinct());
        sleeper.Given = [victim.Host];
        sleeper.OutOfReach.UnionWith(world.Brokers.Where(broker => broker != victim));
        sleeper.Start();
        world.Settle();
        world.CheckDeliveries();
        Assert.Equal(301, sleeper.Received.Count);
    }

    [Fact]
    public void With_one_voter_down_a_difference_is_reported_and_nobody_gives_way()
    {
        var world = new World(1, brokers: 3);
        world.RunFor(TimeSpan.FromSeconds(10));
        BrokerMachine[] followers = [.. world.Brokers.Where(broker => broker != world.Broker)];
        followers[0].Run(() => followers[0].State.Revoked.Names.Add("nobody"));

        followers[1].Kill();
        world.RunFor(Long);
        Assert.All([world.Broker, followers[0]], it => Assert.Equal((1, 0), (it.Events.Count("LogStatesDiffer"), it.CheckpointsFetched)));

        followers[1].Start();
        world.RunUntil(() => followers[0].CheckpointsFetched == 1 && followers[0].IsRunning, "the third voter had decided it");
        Assert.Empty(followers[0].State.Revoked.Names);
    }

    [Fact]
    public void An_idle_cluster_logs_nothing()
    {
        var world = new World(1, brokers: 3);
        world.RunFor(Long);
        long applied = world.Broker.Journal.AppliedTime;

        world.RunFor(Long);

        Assert.Equal(applied, world.Broker.Journal.AppliedTime);
    }

    private static void Upgrade(World world, BrokerMachine broker)
    {
        broker.Kill();
        broker.Options = broker.Options with { MaxVersion = 2 };
        broker.Start();
        world.RunFor(TimeSpan.FromSeconds(15));
    }

    private static void AssertVersion(World world, int version) => Assert.All(world.Brokers, broker =>
        Assert.Equal((version, version), (broker.Journal.Version.Number, FolderFormat.ReadStamp(broker.Disk, "data"))));

    private static Reply AnswerToPadding(World world, string name)
    {
        var liar = new RawClient(world, name);
        liar.Start();
        byte[] padded = [.. new Envelope("t").Write(new PackBuffer()), 0];
        liar.Write(Lane.Bulk, RawClient.Message(new BundleHeader(RawClient.FirstRun, 1, 0), RawClient.Series(padded, count: 1)));
        world.RunUntil(() => liar.Replies.Count > 0, "it was refused");
        return liar.Replies[0].Reply;
    }
}
