using HarakaMQ.Broker.Management;
using HarakaMQ.Client;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Engine;

/// <summary>A forgotten queue holds back only those who publish to it.</summary>
public sealed class IsolationTests
{
    private const int Limit = 4_000_000;

    [Theory]
    [InlineData(1, false)]
    [InlineData(1, true)]
    [InlineData(3, true)]
    public void Only_the_publishers_to_a_forgotten_queue_wait_and_all_are_told_its_name(int brokers, bool isEncrypted)
    {
        var world = new World(1, configure: options => options with { MaxDiskBytes = Limit }, brokers: brokers, isEncrypted: isEncrypted);
        Subscriber forgotten = world.Subscribe("trucks.#");
        Subscriber brigade = world.Subscribe("alarms.#");
        forgotten.Kill();
        Publisher truck = world.AddPublisher();
        Publisher alarm = world.AddPublisher();

        truck.Publish("trucks.7", bodyBytes: 1000, count: 2 * Limit / 1000);
        world.RunFor(TimeSpan.FromSeconds(30));
        for (int rounds = 1; rounds <= 20; rounds++)
        {
            alarm.Publish("alarms.fire", bodyBytes: 1000, count: 100);
            world.RunUntil(() => brigade.Received.Count == 100 * rounds, "the alarms came");
            world.RunFor(TimeSpan.FromSeconds(2));
        }

        string name = $"{forgotten.Name}:trucks.#'";
        BrokerMachine host = truck.Broker ?? world.Broker;
        Assert.InRange(truck.Core.Outbox.Publishes.Confirmed, Limit / 2000, Limit * 3 / 4000);
        Assert.Contains(name, truck.Core.BlockedBy);
        Assert.Contains(name, OverviewReport.Take(host.Core.View, host.Now, new MessageSampler()).Trouble);
        Assert.Null(OverviewReport.Trouble(host.Core.View));
        Assert.Single(host.Events.Lines, line => line.Name == "LogQueueFull" && line.Text.Contains(name));
        Assert.DoesNotContain(alarm.Events, happened => happened.Kind == ClientEventKind.Blocked);

        forgotten.Start();
        world.Settle();
        world.CheckDeliveries();
        Assert.Null(truck.Core.BlockedBy);
    }

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void Others_go_on_in_the_room_that_two_forgotten_queues_leave_though_it_is_less_than_a_segment(int brokers)
    {
        World world = Limited(brokers, 4 * Limit);
        Subscriber brigade = world.Subscribe("alarms.#");
        foreach (string topic in (string[])["trucks", "vans"])
        {
            world.Subscribe(topic).Kill();
            world.AddPublisher().Publish(topic, bodyBytes: 4000, count: Limit / 1000);
            world.RunFor(TimeSpan.FromSeconds(30));
        }

        world.AddPublisher().Publish("alarms.fire", bodyBytes: 4000, count: 2000);

        world.RunUntil(() => brigade.Received.Count == 2000, "the alarms came");
    }

    [Fact]
    public void A_queue_is_charged_with_the_whole_bundles_that_its_few_messages_keep()
    {
        World world = Limited(brokers: 1);
        Subscriber forgotten = world.Subscribe("trucks.7");
        Subscriber brigade = world.Subscribe("alarms.#");
        forgotten.Kill();
        Publisher gateway = world.AddPublisher();
        for (int round = 0; round < 4; round++)
        {
            gateway.PublishInTurn([.. Enumerable.Range(0, 100).Select(truck => $"trucks.{truck}")], count: Limit / 100);
            world.RunFor(TimeSpan.FromSeconds(10));
            world.Broker.KillAndRestart(cutPower: false);
        }

        world.AddPublisher().Publish("alarms.fire", bodyBytes: 1000, count: 100);

        world.RunUntil(() => brigade.Received.Count == 100 && gateway.Core.BlockedBy?.Contains(":trucks.7'") == true, "it was named");
    }

    [Fact]
    public void Retained_values_are_charged_with_the_bundles_that_they_keep()
    {
        World world = Limited(brokers: 1);
        Publisher gateway = world.AddPublisher();
        for (int round = 0; round < 4; round++)
        {
            world.Broker.KillAndRestart(cutPower: false);
            for (int truck = 0; truck < 60; truck++)
            {
                gateway.Run(() =>
                {
                    gateway.Core.Commands.Publish(new Envelope("telemetry"), new byte[20_000]);
                    gateway.Core.Commands.Publish(new Envelope($"state.{round}.{truck}", Retain: true), "ok"u8);
                });
                world.RunFor(TimeSpan.FromSeconds(0.2));
            }
        }

        world.RunUntil(() => gateway.Core.BlockedBy?.StartsWith("Retained values", StringComparison.Ordinal) == true, "they were named");
    }

    [Fact]
    public void Retained_values_have_a_share_too_and_can_then_be_replaced_and_cleared()
    {
        World world = Limited(brokers: 1);
        (Publisher hoarder, Publisher keeper) = (Retainer(), Retainer());
        for (int topic = 0; topic < 200; topic++)
            hoarder.Publish($"photo.{topic}", bodyBytes: Limit / 100);
        world.RunFor(TimeSpan.FromSeconds(30));
        Assert.StartsWith("Retained values fill their share", hoarder.Core.BlockedBy);
        Assert.Equal(1, world.Broker.Events.Count("LogRetainedFull"));

        keeper.Publish("photo.0", bodyBytes: Limit / 100);
        world.RunUntil(() => keeper.IsSettled, "a value was replaced");
        for (int topic = 0; !hoarder.IsSettled && topic < 200; topic++)
        {
            keeper.Run(() => keeper.Core.Commands.Publish(new Envelope($"photo.{topic}", Retain: true), []));
            world.RunFor(TimeSpan.FromSeconds(2));
        }

        Assert.True(hoarder.IsSettled);

        Publisher Retainer() => world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, Retain: true));
    }

    [Fact]
    public async Task A_full_dead_letter_queue_does_not_hold_back_those_whose_dead_letters_go_elsewhere()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.MaxDiskBytes = 8 * 1024 * 1024);
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("app");
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        var blocked = new TaskCompletionSource();
        connection.ConnectionBlockedAsync += (_, cause) => Task.FromResult(cause.Reason.Contains("'a.dead'") && blocked.TrySetResult());
        foreach (string name in (string[])["a", "b"])
        {
            await other.QueueDeclareAsync($"{name}.dead", durable: true, exclusive: false, autoDelete: false);
            await other.QueueBindAsync($"{name}.dead", "amq.direct", name);
            await other.QueueDeclareAsync(
                name, arguments: new Dictionary<string, object> { ["x-max-length"] = 1, ["x-dead-letter-exchange"] = "amq.direct" });
        }

        for (int sent = 0; sent < 90; sent++)
            await channel.BasicPublishAsync("", "a", new byte[100_000]);
        await blocked.Task.InTime();
        for (int sent = 0; sent < 5; sent++)
        {
            await other.BasicPublishAsync("", "b", new byte[100_000]);
            await other.WaitForConfirmsAsync().InTime();
        }

        Assert.Equal(4u, await other.MessageCountAsync("b.dead"));
        await other.QueuePurgeAsync("a.dead");
    }

    [Fact]
    public async Task A_dead_letter_queue_holds_back_those_who_fill_it_until_it_is_unbound()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.MaxDiskBytes = 8 * 1024 * 1024);
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("app");
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        var blocked = new TaskCompletionSource<string>();
        connection.ConnectionBlockedAsync += (_, cause) =>
            Task.FromResult(cause.Reason.Contains("'dead'") && blocked.TrySetResult(cause.Reason));
        await other.QueueDeclareAsync("dead", durable: true, exclusive: false, autoDelete: false);
        await other.QueueBindAsync("dead", "amq.fanout", "");
        await other.QueueDeclareAsync(
            "short", arguments: new Dictionary<string, object> { ["x-max-length"] = 1, ["x-dead-letter-exchange"] = "amq.fanout" });
        for (int sent = 0; sent < 90; sent++)
            await channel.BasicPublishAsync("", "short", new byte[100_000]);

        Assert.Contains("fills its share", await blocked.Task.InTime());
        await other.QueueUnbindAsync("dead", "amq.fanout", "");

        await channel.WaitForConfirmsAsync().InTime();
        Assert.InRange(await other.MessageCountAsync("dead"), 40u, 70u);
    }

    private static World Limited(int brokers, int bytes = Limit) =>
        new(1, configure: options => options with { MaxDiskBytes = bytes, MaxSegmentBytes = bytes }, brokers: brokers);
}
