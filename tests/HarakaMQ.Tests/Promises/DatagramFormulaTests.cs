using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

public sealed class DatagramFormulaTests
{
    private const int Rounds = 4;

    public static MatrixTheoryData<(int, int, int), int, double> Cases => new(
        [(10_000, 31, 1), (10_000, 31, 3), (1000, 200, 10), (1000, 1024, 1), (20, 65_536, 2)], [1, 3], [0, 0.02, 0.1]);

    [Theory, MemberData(nameof(Cases))]
    public void The_formula_is_within_5_percent_without_loss_and_15_with_it(
        (int Messages, int BodyBytes, int Subscribers) burst, int brokers, double loss)
    {
        var world = new World(seed: 1, brokers: brokers);
        BrokerMachine[] followers = brokers == 1 ? [world.Broker] : [.. world.Brokers.Where(broker => broker != world.Broker)];
        for (int added = 0; added < burst.Subscribers; added++)
            world.Subscribe("#", it => it.Given = [followers[^1].Host]);
        Publisher publisher = world.AddPublisher(it => it.Given = [followers[0].Host]);
        List<Link> links =
            [.. world.Devices.Select(device => device.Link), .. world.Brokers.SelectMany(from => world.Brokers.Select(from.LinkTo))];
        double Measure(int rounds)
        {
            long before = links.Sum(link => link.Datagrams);
            for (int round = 0; round < rounds; round++)
            {
                publisher.Publish("bench.standard", burst.BodyBytes, burst.Messages);
                world.Settle();
            }

            return (links.Sum(link => link.Datagrams) - before) / (double)rounds;
        }

        // The formula is for sessions that have found their datagram size and opened their windows.
        Measure(rounds: 2);
        links.ForEach(link => link.Loss = loss);
        double measured = Measure(Rounds);

        double tolerance = loss == 0 ? 0.05 : 0.15;
        double predicted = DatagramFormula.Count(burst.Messages, burst.BodyBytes, burst.Subscribers, brokers, loss);
        Assert.InRange(predicted, measured * (1 - tolerance), measured * (1 + tolerance));
    }
}
