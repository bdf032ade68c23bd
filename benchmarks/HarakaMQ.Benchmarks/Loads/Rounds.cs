using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>The standard workload: a burst, timed from its first publish to its last delivery and confirm.</summary>
internal static class Rounds
{
    public const int Messages = 10_000;

    /// <summary>Runs at least <paramref name="minRounds"/> rounds, and more while there is time. Returns their rates.</summary>
    public static async Task<double[]> RunAsync(Rig rig, int minRounds, double seconds)
    {
        List<double> rates = [];
        for (double end = Clock.Now + seconds; rates.Count < minRounds || Clock.Now < end;)
        {
            double start = Clock.Now;
            for (int sent = 0; sent < Messages; sent++)
                await rig.PublishAsync();
            await rig.DrainAsync();
            rates.Add(Messages / (Clock.Now - start));
        }

        return [.. rates];
    }

    public static double Percentile(this IEnumerable<double> values, double share)
    {
        double[] sorted = [.. values.Order()];
        return sorted[Math.Min(sorted.Length - 1, (int)(share * sorted.Length))];
    }

    public static double Median(this IEnumerable<double> values) => values.Percentile(0.5);
}
