using HarakaMQ.Broker.Management;
using HarakaMQ.Client;
using HarakaMQ.Client.Core;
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
        Assert.Contains(name, OverviewReport.Take(host.Core.View, host.Now).Trouble);
        Assert.Null(OverviewReport.Trouble(host.Core.View));
        Assert.Single(host.Events.Lines, line => line.Text.Contains(name));
        Assert.DoesNotContain(alarm.Events, happened => happened.Kind == ClientEventKind.Blocked);

        forgotten.Start();
        world.Settle();
        world.CheckDeliveries();
        Assert.Null(truck.Core.BlockedBy);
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
}
