using System.Globalization;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;

// dotnet run -c Release --project tests/HarakaMQ.Simulator --
//     FIRST_SEED COUNT [cluster] [mistakes | bulk | backend | mqtt | amqp | tunnel | growth | uplink | ring]
int first = args.Length > 0 ? int.Parse(args[0], CultureInfo.InvariantCulture) : 1;
int count = args.Length > 1 ? int.Parse(args[1], CultureInfo.InvariantCulture) : 5000;
bool inCluster = args.Contains("cluster");
Func<int, Faults, int, World>? only = args.Contains("mistakes") ? MistakeScenario.Run
    : args.Contains("bulk") ? BulkScenario.Run
    : args.Contains("backend") ? BackEndScenario.Run
    : args.Contains("mqtt") ? MqttScenario.Run
    : args.Contains("amqp") ? AmqpScenario.Run
    : args.Contains("tunnel") ? TunnelScenario.Run
    : args.Contains("uplink") ? UplinkScenario.Run
    : args.Contains("ring") ? (seed, faults, _) => UplinkScenario.Ring(seed, faults)
    : args.Contains("growth") ? (seed, faults, _) => GrowthScenario.Run(seed, faults)
    : null;
int failed = 0;
Parallel.For(first, first + count, new ParallelOptions { MaxDegreeOfParallelism = Environment.ProcessorCount }, seed =>
{
    try
    {
        (Faults faults, int brokers) = inCluster ? (Faults.AllInCluster, Scenarios.BrokersFor(seed)) : (Faults.All, 1);
        if (only is not null)
        {
            only(seed, faults, brokers);
            return;
        }

        Scenarios.Topics(seed, faults, brokers);
        Scenarios.Queues(seed, faults, brokers);
        if (!inCluster || seed % 7 == 0)
            FleetScenario.Run(seed, faults, brokers);
        if (!inCluster || seed % 5 == 0)
            Scenarios.Wills(seed, faults, brokers);
        if (!inCluster || seed % 4 == 0)
            MistakeScenario.Run(seed, faults, brokers);
        if (seed % 5 == 1)
            BackEndScenario.Run(seed, faults, brokers);
        if (seed % 5 == 2)
            MqttScenario.Run(seed, faults, brokers);
        if (seed % 5 == 3)
            AmqpScenario.Run(seed, faults, brokers);
        if (seed % 9 == 3)
            TunnelScenario.Run(seed, faults, brokers);
        if (inCluster && seed % 6 == 4)
            GrowthScenario.Run(seed, faults);
        if (seed % 7 == 5)
            UplinkScenario.Run(seed, faults, brokers);
        if (!inCluster && seed % 7 == 6)
            UplinkScenario.Ring(seed, faults);
        if (seed % 11 == 0)
            BulkScenario.Run(seed, faults, brokers);
    }
    catch (Exception error)
    {
        Interlocked.Increment(ref failed);
        Console.WriteLine(error is BrokenPromiseException && count > 1 ? error.Message : $"Seed {seed}: {error}");
    }
});

Console.WriteLine($"{count - failed} passed, {failed} failed");
return failed == 0 ? 0 : 1;
