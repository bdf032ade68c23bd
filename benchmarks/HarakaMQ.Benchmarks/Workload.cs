using System.Diagnostics;

namespace HarakaMQ.Benchmarks;

/// <summary>A broker in a process of its own, with a publisher and a subscriber connected to it from this one.</summary>
internal interface IPeer : IAsyncDisposable
{
    string Name { get; }

    /// <summary>Publishes with one await a message, and ends at the last delivery or confirm.</summary>
    Task RunAsync(Round round);
}

/// <summary>Messages a second.</summary>
internal readonly record struct Rates(double Median, double Slowest, double Fastest)
{
    public static Rates Of(List<double> rates) => new(rates.Order().ElementAt(rates.Count / 2), rates.Min(), rates.Max());
}

internal static class Workload
{
    public const int Rounds = 41;

    private const int LargeBacklog = 1_000_000;
    private const int BacklogTrials = 5;
    private static readonly TimeSpan WarmUp = TimeSpan.FromSeconds(4);

    public static async Task WarmUpAsync(IPeer peer)
    {
        for (var warming = Stopwatch.StartNew(); warming.Elapsed < WarmUp;)
            await peer.RunAsync(new Round());
    }

    public static async Task<Rates> MeasureAsync(IPeer peer)
    {
        List<double> rates = [];
        while (rates.Count < Rounds)
            rates.Add(await RateAsync(new Round(), peer.RunAsync));
        return Rates.Of(rates);
    }

    public static async Task<(Rates Rates, double DatagramsPerRound)> MeasureWithDatagramsAsync(HarakaPeer peer)
    {
        await WarmUpAsync(peer);
        long before = await peer.CountDatagramsAsync();
        Rates rates = await MeasureAsync(peer);
        return (rates, (await peer.CountDatagramsAsync() - before) / (double)Rounds);
    }

    /// <summary>The rate at which an empty queue whose subscriber is away takes in a small and a large backlog, by turns.</summary>
    public static async Task<(Rates Small, Rates Large)> MeasureBacklogAsync(HarakaPeer peer)
    {
        List<double> small = [];
        List<double> large = [];
        for (int trial = 0; trial < BacklogTrials; trial++)
        {
            for (int repeat = 0; repeat < 5; repeat++)
                small.Add(await FillAndDrainAsync(peer, new Round()));
            large.Add(await FillAndDrainAsync(peer, new Round(LargeBacklog)));
        }

        return (Rates.Of(small), Rates.Of(large));
    }

    private static async Task<double> FillAndDrainAsync(HarakaPeer peer, Round round)
    {
        await peer.StopReadingAsync();
        double rate = await RateAsync(round, peer.PublishAsync);
        await peer.ReadAsync(round);
        await round.Delivered;
        return rate;
    }

    private static async Task<double> RateAsync(Round round, Func<Round, Task> run)
    {
        long start = Stopwatch.GetTimestamp();
        await run(round);
        return round.Count / Stopwatch.GetElapsedTime(start).TotalSeconds;
    }
}
