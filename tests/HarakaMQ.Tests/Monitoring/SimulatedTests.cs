using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Monitoring;

public sealed class SimulatedTests
{
    [Theory]
    [InlineData(0, 0, 0)]
    [InlineData(0.2, 0.1, 0.3)]
    public void The_loss_that_is_shown_is_the_links(double loss, double least, double most)
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("t", it => it.Link.Loss = loss);
        Publisher publisher = world.AddPublisher();

        for (int round = 0; round < 500; round++)
        {
            publisher.Publish("t", count: 1);
            world.RunFor(TimeSpan.FromMilliseconds(200));
        }

        Assert.InRange(world.Broker.SessionOf(subscriber.ScopedId).Loss, least, most);
    }

    [Theory]
    [InlineData(10, 0)]
    [InlineData(120, 5)]
    public void A_purge_that_was_stranded_for_over_a_minute_discards_nothing(int strandedSeconds, int left)
    {
        var world = new World(1, brokers: 3);
        world.Subscribe("t").Kill();
        Publisher publisher = world.Publish(["t"], count: 5);
        world.RunUntil(() => publisher.IsSettled && world.Broker.State.Queues.Values.Single().Ready == 5, "the lease had lapsed");
        BrokerMachine alone = world.Brokers.First(broker => broker != world.Broker);
        Link[] links = [.. world.Brokers.Where(it => it != alone).SelectMany(other => new[] { alone.LinkTo(other), other.LinkTo(alone) })];
        long queue = Assert.Single(world.Broker.State.Queues.Keys);

        Array.ForEach(links, link => link.IsDown = true);
        long position = 0;
        alone.Run(() => position = alone.Journal.Append(alone.Now, new LogRecord { Kind = RecordKind.Purge, Client = "", Queue = queue }));
        world.RunFor(TimeSpan.FromSeconds(strandedSeconds));
        Array.ForEach(links, link => link.Heal());
        world.RunUntil(() => world.Brokers.All(it => it.Journal.AppliedIn(alone.Journal.Self) > position), "the purge was committed");

        Assert.All(world.Brokers, it => Assert.Equal(left, it.State.Queues[queue].Ready + it.State.Queues[queue].Unacked));
    }
}
