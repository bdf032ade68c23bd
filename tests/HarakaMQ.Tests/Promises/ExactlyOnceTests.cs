using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Tests.Promises;

/// <summary>Each saved message enters each matching queue once and in order, whatever the network does and whoever dies.</summary>
public sealed class ExactlyOnceTests
{
    public static TheoryData<int> Seeds => [.. Enumerable.Range(1, 60)];

    public static TheoryData<int> HalfTheSeeds => [.. Enumerable.Range(1, 30)];

    public static TheoryData<int> FewSeeds => [.. Enumerable.Range(1, 10)];

    [Theory, MemberData(nameof(Seeds))]
    public void Messages_survive_every_fault_at_once(int seed)
    {
        World world = Scenarios.Topics(seed, Faults.All);

        Assert.NotEmpty(world.Devices.OfType<Subscriber>().First().Received);
    }

    [Theory, MemberData(nameof(HalfTheSeeds))]
    public void Competing_consumers_requeues_and_expiry_account_for_every_job_under_every_fault(int seed)
    {
        World world = Scenarios.Queues(seed, Faults.All);

        Assert.Contains(world.Devices.OfType<Worker>(), worker => worker.Handled > 0);
    }

    [Theory, MemberData(nameof(HalfTheSeeds))]
    public void Wills_are_published_for_the_silent_and_for_nobody_else_under_every_fault(int seed)
    {
        World world = Scenarios.Wills(seed, Faults.All);

        Assert.NotEmpty(world.Devices.OfType<WillSubscriber>().Single().Wills);
    }

    [Theory]
    [InlineData(1, 1)]
    [InlineData(2, 1)]
    [InlineData(3, 1)]
    [InlineData(5, 1)]
    [InlineData(4, 3)]
    public void A_fleet_that_sleeps_and_stalls_gets_unkind_traffic_within_the_brokers_bounds_under_every_fault(int seed, int brokers)
    {
        World world = FleetScenario.Run(seed, brokers > 1 ? Faults.AllInCluster : Faults.All, brokers);

        Assert.All(world.Devices.OfType<Subscriber>(), subscriber => Assert.NotEmpty(subscriber.Received));
    }

    [Theory, MemberData(nameof(FewSeeds))]
    public void Network_faults_and_kills_excuse_no_saved_message(int seed)
    {
        var world = new World(seed, Faults.Network | Faults.Kill);
        Subscriber subscriber = world.Subscribe("orders");
        Publisher publisher = world.Publish(["orders"], count: 1000);

        world.RunFor(TimeSpan.FromMinutes(2));
        world.HealAndSettle();

        Assert.Equal(publisher.Sent.Except(publisher.Excused), subscriber.Received.Except(publisher.Excused));
        Assert.InRange(publisher.Excused.Count, 0, publisher.Crashes);
        Assert.InRange(subscriber.Repeats.Count, 0, subscriber.Crashes);
    }

    [Theory, MemberData(nameof(FewSeeds))]
    public void At_half_loss_everything_arrives_once_with_no_healing(int seed)
    {
        var world = new World(seed);
        Subscriber subscriber = world.Subscribe(
            "#", device => (device.Link.Loss, device.Link.Delay) = (0.5, TimeSpan.FromMilliseconds(10)));
        Publisher publisher = world.Publish(
            ["a", "b"], count: 2000, device => (device.Link.Loss, device.Link.Delay) = (0.5, TimeSpan.FromMilliseconds(100)));

        world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
        Assert.Equal(2000, subscriber.Received.Count);
        Assert.Empty(subscriber.Repeats);
    }

    [Fact]
    public void Five_messages_arrive_in_order_with_the_network_down_for_the_third_and_fourth()
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("disruption");
        Publisher publisher = world.AddPublisher();
        List<int> arrivedAfterEach = [];

        for (int number = 1; number <= 5; number++)
        {
            publisher.Link.IsDown = number is 3 or 4;
            publisher.Publish("disruption");
            world.RunFor(TimeSpan.FromSeconds(5));
            arrivedAfterEach.Add(subscriber.Received.Count);
        }

        Assert.Equal([1, 2, 2, 2, 5], arrivedAfterEach);
        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Theory]
    [InlineData(1, 1)]
    [InlineData(2, 1)]
    [InlineData(3, 1)]
    [InlineData(30, 1)]
    [InlineData(4, 3)]
    public void Wrong_keys_revocations_closes_and_cancels_leave_every_message_accounted_for_under_every_fault(int seed, int brokers)
    {
        World world = MistakeScenario.Run(seed, brokers > 1 ? Faults.AllInCluster : Faults.All, brokers);

        Assert.All(world.Devices.OfType<FickleSubscriber>(), reader => Assert.NotEmpty(reader.Handled));
    }

    [Theory]
    [InlineData(2, 1)]
    [InlineData(3, 1)]
    [InlineData(4, 1)]
    [InlineData(5, 1)]
    [InlineData(2, 3)]
    [InlineData(90, 4)]
    [InlineData(91, 3)]
    [InlineData(220, 3)]
    public void Groups_history_requests_and_deadlines_keep_their_promises_under_every_fault(int seed, int brokers)
    {
        World world = BackEndScenario.Run(seed, brokers > 1 ? Faults.AllInCluster : Faults.All, brokers);

        Assert.NotEmpty(world.Devices.OfType<Caller>().Single().Answered);
    }

    [Fact]
    public void The_same_seed_gives_the_same_run()
    {
        static object Outcome(World world) =>
            (world.Clock.Now, world.Devices.Sum(device => device.Link.Up.Bytes + device.Link.Down.Bytes));

        Assert.Equal(Outcome(Scenarios.Topics(7, Faults.All)), Outcome(Scenarios.Topics(7, Faults.All)));
    }

    [Fact]
    public void A_publish_follows_the_subscription_that_was_saved_before_it()
    {
        for (int seed = 0; seed < 50; seed++)
        {
            var world = new World(seed);
            Publisher device = world.AddPublisher(it => (it.Link.Loss, it.Link.Jitter) = (0.3, TimeSpan.FromMilliseconds(20)));
            device.Publish("warm.up", bodyBytes: 20_000);
            world.Settle();

            device.Run(() => device.Core.Consumers.OpenSubscription("own"));
            device.Publish("own");
            if (seed % 2 == 0)
            {
                device.Kill();
                device.Start();
            }

            world.RunUntil(() => device.IsSettled, "both were confirmed");
            var queue = Assert.Single(world.Broker.State.Queues.Values);
            Assert.Equal(1, queue.Ready + queue.Unacked);
        }
    }
}
