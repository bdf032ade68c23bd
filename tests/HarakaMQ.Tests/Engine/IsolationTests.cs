using HarakaMQ.Broker.Management;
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
}
