using HarakaMQ.Broker.Cluster;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>
/// Three or four brokers act as one, whatever happens to any of them. Every cut is also checked to give all the same state.
/// </summary>
public sealed class ClusterTests
{
    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 20)];

    public static TheoryData<int> OtherSeeds => [.. Enumerable.Range(61, 10)];

    public static TheoryData<int> FewSeeds => [.. Enumerable.Range(1, 10)];

    [Theory, MemberData(nameof(Seeds))]
    public void Messages_survive_every_fault_at_once(int seed)
    {
        World world = Scenarios.Topics(seed, Faults.AllInCluster, Scenarios.BrokersFor(seed));

        Assert.NotEmpty(world.Devices.OfType<Subscriber>().First().Received);
    }

    [Theory, MemberData(nameof(OtherSeeds))]
    public void Competing_consumers_on_different_brokers_account_for_every_job_under_every_fault(int seed)
    {
        World world = Scenarios.Queues(seed, Faults.AllInCluster, Scenarios.BrokersFor(seed));

        Assert.Contains(world.Devices.OfType<Worker>(), worker => worker.Handled > 0);
    }

    [Theory, MemberData(nameof(FewSeeds))]
    public void Clocks_five_seconds_apart_and_drifting_are_estimated_within_a_millisecond(int seed)
    {
        var world = new World(seed, brokers: 3);
        foreach ((int index, BrokerMachine broker) in world.Brokers.Index())
        {
            broker.DateShift += (index - 1) * 5_000_000;
            broker.SetDrift(partsPerMillion: (index - 1) * 100);
            foreach (Link link in world.Brokers.Select(broker.LinkTo))
                (link.Delay, link.Jitter, link.Loss) = (TimeSpan.FromMilliseconds(0.25), TimeSpan.FromMilliseconds(2), 0.01);
        }

        world.Subscribe("#");
        world.Publish(["load"], count: 2000);

        for (int look = 0; look < 20; look++)
        {
            world.RunFor(TimeSpan.FromSeconds(5));
            BrokerMachine master = world.Broker;
            foreach (BrokerMachine viewer in world.Brokers)
            {
                foreach ((MemberStatus member, BrokerMachine machine) in viewer.Node.Membership.Describe(viewer.Now).Zip(world.Brokers))
                    Assert.InRange(member.ClockOffset.Value.TotalMicroseconds - (machine.Date - master.Date), -1000, 1000);
                Assert.InRange(viewer.Journal.Clock.TimeAt(viewer.Now) - master.Journal.Clock.TimeAt(master.Now), -1000, 1000);
            }
        }
    }

    [Fact]
    public void A_minority_confirms_nothing_shows_each_message_once_as_tentative_and_commits_when_it_rejoins()
    {
        var world = new World(1, brokers: 3);
        (BrokerMachine alone, BrokerMachine[] others) = (world.Broker, [.. world.Brokers.Where(broker => broker != world.Broker)]);
        Subscriber committed = world.Subscribe("#", it => it.Given = [others[0].Host]);
        Publisher publisher = world.AddPublisher(it => it.Given = [alone.Host]);
        var watcher = new Device(world, "watcher") { Given = [alone.Host] };
        Array.ForEach(others, other => alone.LinkTo(other).IsDown = other.LinkTo(alone).IsDown = true);
        publisher.OutOfReach.UnionWith(others);
        watcher.Start();
        PrefetchBuffer watch = null;
        watcher.Run(() => watch = watcher.Core.Consumers.Tentative.Open("orders.*"));
        world.RunUntil(() => watcher.Core.Consumers.Tentative.Confirmed == 1, "the broker had the tentative subscription");

        // A declaration that cannot be confirmed must not hold the publishes back.
        publisher.Run(() => publisher.Core.Declare(DeclareExchange.RoundTrip));
        publisher.Publish("orders.eu", count: 100);
        world.RunFor(TimeSpan.FromSeconds(10));
        long stored = alone.Journal.Log.Bytes;
        publisher.KillAndRestart(cutPower: false);
        world.RunFor(TimeSpan.FromMinutes(2));

        Assert.Equal((100, 0), (watch.Received, publisher.Core.Outbox.Publishes.Confirmed));
        Assert.InRange(alone.Journal.Log.Bytes - stored, 0, 200);
        Assert.Empty(committed.Received);
        Assert.Contains(publisher.Events, happened => happened.Text == Explanations.Isolated);

        // The outbox goes to the majority first, and the copy left behind comes after it.
        publisher.OutOfReach.Clear();
        world.RunUntil(() => publisher.IsSettled, "the publisher found the majority");
        world.HealAndSettle();

        Assert.Equal(publisher.Sent, committed.Received);
        Assert.Equal((100, alone), (watch.Received, watcher.Broker));
    }

    [Fact]
    public void A_fetch_whose_source_is_removed_from_the_cluster_goes_on_at_another_member()
    {
        var world = new World(1, configure: options => options with { MaxSegmentBytes = 65_536, CheckpointBytes = 65_536 }, brokers: 3);
        BrokerMachine heir = world.AddBroker("heir");
        Ask(world, new MemberChange(heir.Name, $"{heir.Host}"));
        heir.Start();
        world.Subscribe("passing");
        world.Subscribe("kept").Kill();
        Publisher publisher = world.AddPublisher();
        publisher.Publish("passing", bodyBytes: 1000, count: 1000);
        publisher.Publish("kept", bodyBytes: 1000, count: 2000);
        world.RunFor(TimeSpan.FromMinutes(1));

        BrokerMachine late = world.AddBroker("late");
        foreach (BrokerMachine broker in world.Brokers.Except([late]))
            broker.LinkTo(late).BitsPerSecond = 1e6;
        Ask(world, new MemberChange(late.Name, $"{late.Host}"));
        late.Start();
        world.RunUntil(() => late.Events.Count("LogFetchingCheckpoint") > 0, "it had begun to fetch");
        string source = late.Events.Lines.Last(line => line.Text.Contains("Fetching")).Text.Split('\'')[1];
        Ask(world, new MemberChange(source, null));

        world.RunUntil(() => late.IsRunning && late.Quorum.IsCurrent, "it had caught up");
        Assert.Equal(2, late.Events.Count("LogFetchingCheckpoint"));
    }

    [Fact]
    public void A_new_replica_gets_a_backlog_by_checkpoint_and_serves_it_when_the_founders_are_gone()
    {
        var world =
            new World(1, configure: options => options with { MaxSegmentBytes = 4096, CheckpointBytes = 8192, PageSpans = 2 }, brokers: 3);
        Subscriber away = world.Subscribe("kept");
        away.Kill();
        world.Subscribe("passing");
        Publisher publisher = world.Publish(["kept", "passing"], count: 1500);
        world.RunUntil(() => publisher.IsSettled, "all was published");
        world.RunFor(TimeSpan.FromMinutes(1));

        BrokerMachine[] founders = [.. world.Brokers];
        foreach (BrokerMachine founder in founders)
        {
            BrokerMachine heir = world.AddBroker($"{founder.Name}2");
            Ask(world, new MemberChange(heir.Name, $"{heir.Host}"));
            heir.Start();
            world.RunUntil(() => heir.IsRunning && heir.Quorum.IsCurrent, "the replica had caught up");
            Ask(world, new MemberChange(founder.Name, null));
            world.RunUntil(() => founder.Refusal is not null && world.Broker.Quorum.IsMaster, "the founder had stopped");
            Assert.Equal(1, heir.CheckpointsFetched);
        }

        // Its settings list nobody else who is still a member.
        BrokerMachine wiped = world.Brokers[0];
        world.RunFor(TimeSpan.FromSeconds(5));
        wiped.Kill();
        wiped.Disk.Wipe();
        wiped.Start();
        world.RunUntil(() => wiped.IsRunning && wiped.Node.Raft.IsActiveVoter, "it had a vote again");

        away.Given = [world.Broker.Host];
        away.Start();
        world.Settle();
        world.CheckDeliveries();
        world.RunUntil(
            () => world.Brokers.All(broker => broker.Disk.ListDirectories("data/foreign").Count == 2), "the founders' logs were deleted");
    }

    [Fact]
    public void The_removal_of_a_dead_voter_waits_for_a_replica_and_can_be_taken_back()
    {
        var world = new World(1, brokers: 3);
        BrokerMachine member = world.Brokers[1];
        member.Kill();
        world.RunFor(TimeSpan.FromSeconds(5));

        Ask(world, new MemberChange(member.Name, null));
        member.Start();
        world.RunFor(TimeSpan.FromSeconds(10));
        Assert.Equal(QuorumState.Majority, member.Quorum.QuorumState);
        Assert.True(world.Broker.Journal.ClusterConfig.Find(member.Journal.Self) is { IsVoter: true, IsLeaving: true });
        Ask(world, new MemberChange(member.Name, $"{member.Host}"));
        world.Settle();

        Assert.True(world.Broker.Journal.ClusterConfig.Find(member.Journal.Self) is { IsVoter: true, IsLeaving: false });
    }

    [Fact]
    public void A_voter_that_a_mistake_has_given_a_second_address_counts_once()
    {
        var world = new World(1, brokers: 3);
        BrokerMachine doubled = world.Brokers.First(broker => broker != world.Broker);
        world.AddBroker("alias").Address = doubled.Address;

        Ask(world, new MemberChange("alias", World.ListingOf("alias").Address));
        world.RunFor(TimeSpan.FromSeconds(10));

        Assert.Equal((3, 2), (world.Broker.Node.Peers.All.Count(peer => peer.IsUp), world.Broker.Node.Peers.Up.Count));
        Assert.True(doubled.Quorum.IsCurrent);
    }

    // For a moment after a restart, the others still report the member's former self at its address.
    [Theory, MemberData(nameof(FewSeeds))]
    public void A_member_that_restarts_into_a_one_way_cut_does_not_take_itself_for_a_duplicate(int seed)
    {
        var world = new World(seed, brokers: 3);
        BrokerMachine member = world.Brokers.First(broker => broker != world.Broker);
        BrokerMachine[] others = [.. world.Brokers.Where(broker => broker != member)];
        Array.ForEach(others, other => member.LinkTo(other).Delay = other.LinkTo(member).Delay = TimeSpan.FromMilliseconds(5));
        world.RunFor(TimeSpan.FromMilliseconds(5000 + (17 * seed)));

        // With long rounds, the others' probes come often enough to keep them up for as long as an objection takes.
        member.Kill();
        member.Options = member.Options with { Cluster = member.Options.Cluster with { RoundTime = TimeSpan.FromSeconds(1) } };
        member.Start();
        world.RunUntil(() => member.IsRunning, "it had started");
        world.RunFor(TimeSpan.FromMilliseconds(12));
        Array.ForEach(others, other => member.LinkTo(other).IsDown = true);
        world.RunFor(TimeSpan.FromSeconds(20));

        Assert.Null(member.Refusal);
    }

    [Fact]
    public void A_member_restored_from_a_backup_is_refused()
    {
        var world = new World(1, brokers: 3);
        BrokerMachine member = world.Brokers[1];
        Publisher publisher = world.AddPublisher(it => it.Given = [member.Host]);
        var backup = new Disk(world.Random);
        member.Disk.CopyTo(backup);
        publisher.Publish("t");
        world.Settle();

        member.Kill();
        backup.CopyTo(member.Disk);
        world.IsForgivingBackups = true;
        member.Start();

        world.RunUntil(() => member.Refusal is not null, "it stopped");
        Assert.Contains("it is a backup or a copy", member.Refusal.Message);
    }

    [Fact]
    public void A_client_is_not_forgotten_while_a_member_may_hold_a_stranded_copy_of_its_messages()
    {
        var world = new World(1, configure: options => options with { ClientValidity = TimeSpan.FromSeconds(20) }, brokers: 3);
        (BrokerMachine alone, BrokerMachine[] others) = (world.Brokers[0], [.. world.Brokers.Skip(1)]);
        Subscriber subscriber = world.Subscribe("#", it => it.Given = [others[0].Host]);
        Publisher publisher = world.AddPublisher(it => it.Given = [alone.Host]);
        Array.ForEach(others, other => alone.LinkTo(other).IsDown = true);
        publisher.Publish("t", count: 10);
        world.RunUntil(() => publisher.IsSettled, "the publisher found the majority");
        publisher.Kill();

        world.RunFor(TimeSpan.FromMinutes(2));
        Assert.NotNull(others[0].State.FindClient(publisher.Name));
        Array.ForEach(others, other => alone.LinkTo(other).IsDown = false);
        world.RunUntil(() => others[0].State.FindClient(publisher.Name) is null, "the publisher was forgotten");

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    private static void Ask(World world, MemberChange change)
    {
        AdminReply reply = null;
        world.Brokers.First(broker => broker.IsRunning && broker.Name != change.Name).Ask(change, it => reply = it);
        world.RunUntil(() => reply is not null, "the change was answered");
        Assert.False(reply.IsRefusal, reply.Text);
    }
}
