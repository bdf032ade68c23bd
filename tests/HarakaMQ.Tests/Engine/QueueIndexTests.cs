using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;

namespace HarakaMQ.Tests.Engine;

/// <summary>What a queue costs follows the bundles that reach it, however topics and lifetimes change within them.</summary>
public sealed class QueueIndexTests
{
    [Theory]
    [InlineData("news.#", 20_000)]
    [InlineData("news.1", 10_000)]
    public void A_sleepers_index_follows_bundles_and_not_changes_of_topic(string filter, int due)
    {
        var world = new World(1);
        Subscriber[] sleepers = Sleepers(world, filter, count: 20);
        Publisher publisher = world.AddPublisher();

        PublishInTurn(world, publisher, count: 20_000, "news.0", "news.1");

        Assert.All(world.Broker.State.Queues.Values, queue => Assert.Equal(due, queue.Ready));
        Assert.InRange(world.Broker.Journal.Logs.Index.Bytes, 0, sleepers.Length * 20_000 / 8);
        Assert.All(world.Broker.State.Queues.Values, queue => Assert.InRange(queue.Backlog.Tail.Count(), 0, 50));
        world.Broker.KillAndRestart(cutPower: true);
        WakeAndCheck(world, sleepers);
    }

    [Fact]
    public void A_restart_does_not_write_the_index_twice()
    {
        var world = new World(1, configure: options => options with { PageSpans = 4 });
        Subscriber[] sleepers = Sleepers(world, "#", count: 10);
        Publisher publisher = world.AddPublisher();
        for (int bundles = 0; bundles < 100; bundles++)
            PublishInTurn(world, publisher, count: 1, "a");
        long indexBytes = world.Broker.Journal.Logs.Index.Bytes;
        world.Broker.Disk.CapacityBytes = world.Broker.Disk.UsedBytes + 100;

        for (int restarts = 0; restarts < 3; restarts++)
        {
            world.Broker.Kill();
            world.Broker.Start();
        }

        Assert.True(indexBytes > 5000);
        Assert.Equal(indexBytes, world.Broker.Journal.Logs.Index.Bytes);
        world.Broker.Disk.CapacityBytes = long.MaxValue;
        WakeAndCheck(world, sleepers);
    }

    [Fact]
    public void A_bundle_of_mixed_lifetimes_is_one_entry_and_a_sleeper_is_sent_only_what_is_still_fresh()
    {
        var world = new World(1);
        Subscriber sleeper = Sleepers(world, "#", count: 1)[0];
        Publisher publisher = world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: topic switch
        {
            "brief" => 1000,
            "lasting" => 86_400_000,
            _ => null,
        }));
        PublishInTurn(world, publisher, count: 3000, "brief", "lasting", "forever");
        Assert.InRange(Assert.Single(world.Broker.State.Queues.Values).Backlog.Tail.Count(), 0, 10);
        world.RunFor(TimeSpan.FromSeconds(2));

        WakeAndCheck(world, [sleeper]);

        Assert.Equal(publisher.Sent.Except(publisher.Perishable), sleeper.Received);
        Assert.Equal((2000, 1000), (world.Broker.State.Context.Counts.Delivered, world.Broker.State.Context.Counts.GivenUp));
        Assert.True(world.Broker.State.Context.LogUse.IsEmpty);
    }

    [Fact]
    public void Stuck_subscribers_share_one_budget_and_leave_some_for_a_lively_one()
    {
        const int Entries = 4096;
        var world = new World(1, configure: options => options with { DeliveryEntries = Entries });
        Subscriber[] stuck = [.. Enumerable.Range(0, 30).Select(_ => world.Subscribe("#", it => it.IsStuck = true))];
        Subscriber lively = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();

        for (int bundles = 0; bundles < 300; bundles++)
            PublishInTurn(world, publisher, count: 1, "a");
        world.RunUntil(() => lively.Received.Count == 300, "the lively subscriber got everything");

        Assert.InRange(world.Broker.State.Context.Budget.Used, Entries / 4, Entries / 2);
        Array.ForEach(stuck, it => it.Run(() => it.IsStuck = false));
        world.Settle();
        world.CheckDeliveries();
        Assert.Equal(0, world.Broker.State.Context.Budget.Used);
    }

    [Fact]
    public void A_crowd_is_served_over_several_turns_and_nobody_is_left_out()
    {
        var world = new World(1);
        Subscriber[] crowd = [.. Enumerable.Range(0, 150).Select(_ => world.Subscribe("#"))];
        Publisher publisher = world.AddPublisher();
        long mostSent = 0, sent = 0;
        world.Broker.Sent = (_, datagram) => sent += datagram.Length;
        world.Observers = () => (mostSent, sent) = (Math.Max(mostSent, sent), 0);

        publisher.PublishInTurn(["a", "b"], count: 1000);
        world.Settle();

        Assert.All(crowd, subscriber => Assert.Equal(publisher.Sent, subscriber.Received));
        Assert.InRange(mostSent, 1, 400_000);
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void What_has_expired_frees_its_disk_as_a_retained_value_or_behind_a_backlogs_head(bool retains)
    {
        var world = new World(1, configure: options => options with { MaxDiskBytes = 8 * 1024 * 1024 });
        Subscriber[] sleepers = Sleepers(world, retains ? "first" : "#", count: 1);
        Publisher publisher = world.AddPublisher(it => it.Envelop = topic =>
            topic == "first" ? new Envelope(topic) : new Envelope(topic, Retain: retains, ExpiresAfterMs: 20_000));
        publisher.Publish("first");
        for (int value = 0; value < 20; value++)
            publisher.Publish($"value.{value}", bodyBytes: 1_000_000);

        world.RunUntil(() => publisher.IsSettled, "the expired messages made room");
        world.RunUntil(() => world.Broker.Journal.Logs.Bytes < 2_500_000, "their disk was freed");

        Assert.Contains(publisher.Events, happened => happened.Kind == HarakaMQ.Client.Core.ClientEventKind.Blocked);
        world.Broker.KillAndRestart(cutPower: true);
        WakeAndCheck(world, sleepers);
    }

    [Fact]
    public void A_wildcard_subscription_looks_only_at_retained_topics_that_may_match()
    {
        var context = new QueueContext(pages: null, new DeliveryBudget(0));
        var retained = new RetainedMessages(context);
        string longTopic = string.Join('.', Enumerable.Repeat("deep", 40)) + ".7";
        string[] topics = [.. Enumerable.Range(0, 10_000).Select(number => $"state.{number}.temp"), longTopic];
        foreach ((int index, string topic) in topics.Index())
            retained.TrySet(topic, new(default, 0, index, 1, 1), time: index);
        retained.TrySet("state.8.temp", null, time: 20_000);

        Assert.Empty(retained.Matching("cmd.7.#"));
        Assert.Empty(retained.Matching("state.8.*"));
        Assert.Empty(retained.Matching("temp.#"));
        Assert.Empty(retained.Matching("#.state"));
        Assert.Empty(retained.Matching("*.*"));
        Assert.Equal([7, 10_000], retained.Matching("#.7.#").Select(span => span.Skip));
        Assert.InRange(context.ExtraSteps, 1, 8);
        Assert.Equal(9999, retained.Matching("*.*.*").Count);
    }

    [Fact]
    public void The_index_of_retained_topics_gives_every_filter_all_that_it_matches_once()
    {
        var random = new Random(1);
        string[] topics = [.. Enumerable.Range(0, 300).Select(_ => Draw("a", "b", "c")).Distinct()];
        var index = new WordIndex();
        Array.ForEach(topics, index.Add);
        Array.ForEach(topics[..50], index.Remove);
        foreach (string filter in Enumerable.Range(0, 1000).Select(_ => Draw("a", "b", "*", "#")))
        {
            var trie = new TopicTrie<string>();
            trie.Add(filter, filter);
            Assert.Equal(topics[50..].Where(Matches).Order(), index.CandidatesFor(filter).Where(Matches).Order());

            bool Matches(string topic)
            {
                List<string> matches = [];
                trie.Match(topic, matches);
                return matches.Count > 0;
            }
        }

        string Draw(params string[] words) => string.Join('.', random.GetItems(words, 1 + random.Next(random.Next(15))));
    }

    private static Subscriber[] Sleepers(World world, string filter, int count)
    {
        Subscriber[] sleepers = [.. Enumerable.Range(0, count).Select(_ => world.Subscribe(filter))];
        Array.ForEach(sleepers, sleeper => sleeper.Kill());
        world.RunUntil(() => world.Broker.State.Queues.Values.All(queue => queue.Consumers.Count == 0), "their leases expired");
        return sleepers;
    }

    private static void PublishInTurn(World world, Publisher publisher, int count, params string[] topics)
    {
        publisher.PublishInTurn(topics, count);
        world.RunUntil(() => publisher.IsSettled, "the messages were confirmed");
    }

    private static void WakeAndCheck(World world, Subscriber[] sleepers)
    {
        Array.ForEach(sleepers, sleeper => sleeper.Start());
        world.Settle();
        world.CheckDeliveries();
    }
}
