using static HarakaMQ.Benchmarks.Report;

namespace HarakaMQ.Benchmarks;

/// <summary>One broker against one RabbitMQ.</summary>
internal static class StandaloneBenchmark
{
    private const double TimesRabbitMq = 4;
    private const double MaxDatagrams = 700;

    // Rounds vary by more than this, so a smaller difference is no difference.
    private const double AsFast = 0.9;

    public static async Task<bool[]> RunAsync()
    {
        Rates rabbit;
        await using (RabbitMqPeer peer = await RabbitMqPeer.StartAsync())
        {
            await Workload.WarmUpAsync(peer);
            Print(peer.Name, rabbit = await Workload.MeasureAsync(peer));
        }

        using HarakaBrokers broker = await HarakaBrokers.LaunchAsync(count: 1);
        await using HarakaPeer haraka = await HarakaPeer.ConnectAsync(broker, writesAt: 0, readsAt: 0);
        (Rates ours, double datagrams) = await Workload.MeasureWithDatagramsAsync(haraka);
        Print(haraka.Name, ours);

        (Rates small, Rates large) = await Workload.MeasureBacklogAsync(haraka);
        Print("HarakaMQ taking in a backlog of 10,000", small);
        Print("HarakaMQ taking in a backlog of 1,000,000", large);

        Console.WriteLine();
        return
        [
            Check($"{ours.Median / rabbit.Median:F1} times RabbitMQ", $"at least {TimesRabbitMq}",
                ours.Median >= TimesRabbitMq * rabbit.Median),
            Check($"{datagrams:F0} datagrams a round", $"at most {MaxDatagrams}", datagrams <= MaxDatagrams),
            Check(
                $"The large backlog goes in at {large.Median / small.Median:F2} times the rate of the small", $"at least {AsFast}",
                large.Median >= AsFast * small.Median),
        ];
    }
}
