using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>The measures of the time from publish to delivery.</summary>
internal static class Latency
{
    public static async Task<Measurement> OnLoopbackAsync(MeasureContext context)
    {
        Rig rig = await context.OpenAsync();
        await new FixedRateLoad(rig, 0.3).FinishAsync();
        var load = new FixedRateLoad(rig, 2.5 * context.Scale);
        await load.FinishAsync();
        return Read(load);
    }

    /// <summary>The worst case: both clients are at the master, so they must move as well as wait for the election.</summary>
    public static async Task<Measurement> FailoverAsync(MeasureContext context)
    {
        var broker = (HarakaBroker)context.Broker;
        List<double> pauses = [];
        while (pauses.Count < context.Scaled(11))
        {
            int master = broker.Servers.FindMaster();
            broker.At = (master, master);
            await using Rig rig = await context.OpenAsync();
            var load = new FixedRateLoad(rig, seconds: 1);
            await Task.Delay(Random.Shared.Next(400, 600));
            broker.Servers.Kill(master);
            await load.FinishAsync();
            await broker.Servers.StartAsync(master);
            pauses.Add(load.LongestGapSeconds);
        }

        return new([pauses.Median(), pauses.Min(), pauses.Max()], Samples: [.. pauses]);
    }

    public static Measurement Read(FixedRateLoad load)
    {
        double[] latencies = load.LatenciesMs();
        string? note = load.Outstanding > 0 ? $"at least: {load.Outstanding:N0} messages had not come yet" : null;
        return new([latencies.Median(), latencies.Percentile(0.99)], note, latencies);
    }
}
