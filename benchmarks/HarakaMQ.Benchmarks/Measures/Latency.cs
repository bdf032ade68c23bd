using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

internal static class Latency
{
    public static async Task<Reading> OnLoopbackAsync(Bench bench)
    {
        Rig rig = await bench.OpenAsync();
        await new Trickle(rig, 0.3).FinishAsync();
        var trickle = new Trickle(rig, 2.5 * bench.Scale);
        await trickle.FinishAsync();
        return Read(trickle);
    }

    public static async Task<Reading> BehindAsync(Bench bench, Profile profile)
    {
        double seconds = 3.5 * bench.Scale;
        var trickle = new Trickle(await bench.OpenAsync(profile), seconds);
        await trickle.FinishAsync().EndsWithinAsync(seconds + 1.5);
        return Read(trickle);
    }

    /// <summary>The worst case: both clients are at the master, so they must move as well as wait for the election.</summary>
    public static async Task<Reading> FailoverAsync(Bench bench)
    {
        var broker = (HarakaBroker)bench.Broker;
        List<double> pauses = [];
        while (pauses.Count < bench.Scaled(11))
        {
            int master = broker.Servers.FindMaster();
            broker.At = (master, master);
            await using Rig rig = await bench.OpenAsync();
            var trickle = new Trickle(rig, seconds: 1);
            await Task.Delay(Random.Shared.Next(400, 600));
            broker.Servers.Kill(master);
            await trickle.FinishAsync();
            await broker.Servers.StartAsync(master);
            pauses.Add(trickle.LongestGapSeconds);
        }

        return new([pauses.Median(), pauses.Min(), pauses.Max()], Samples: [.. pauses]);
    }

    private static Reading Read(Trickle trickle)
    {
        double[] latencies = trickle.LatenciesMs();
        string? note = trickle.Outstanding > 0 ? $"at least: {trickle.Outstanding:N0} messages had not come yet" : null;
        return new([latencies.Median(), latencies.Percentile(0.99)], note, latencies);
    }
}
