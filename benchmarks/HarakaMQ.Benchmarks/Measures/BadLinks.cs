using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>Rate and latency with each client behind a link. Every figure is the median over the seeds 1, 2 and 3.</summary>
internal static class BadLinks
{
    private static readonly int[] Seeds = [1, 2, 3];

    public static async Task<Measurement> RateAsync(MeasureContext context, Profile profile)
    {
        if (profile.IsSlow)
            return MedianOf(await Task.WhenAll(Seeds.Select(seed => SampleRateAsync(context, profile, seed))));

        List<Measurement> samples = [];
        foreach (int seed in profile.Loss > 0 ? Seeds : Seeds[..1])
            samples.Add(await SampleRateAsync(context, profile, seed));
        return MedianOf(samples);
    }

    public static async Task<Measurement> LatencyAsync(MeasureContext context, Profile profile) =>
        MedianOf(await Task.WhenAll(Seeds.Select(async seed =>
        {
            double seconds = 3.5 * context.Scale;
            var load = new FixedRateLoad(await context.OpenAsync(profile, seed), seconds);
            await load.FinishAsync().EndsWithinAsync(seconds + 1.5);
            return Latency.Read(load);
        })));

    /// <summary>The longest that a message takes when its publisher's address changes, and the old one goes dead.</summary>
    public static async Task<Measurement> RoamingAsync(MeasureContext context) => MedianOf(await Task.WhenAll(Seeds.Select(async seed =>
    {
        double seconds = 5 * context.Scale;
        Rig rig = await context.OpenAsync(Profile.Cellular, seed);
        var load = new FixedRateLoad(rig, seconds);
        await Clock.DelayAsync(seconds / 5);
        rig.Links[0].Source++;
        await load.FinishAsync().EndsWithinAsync(seconds + 1.5);
        return Latency.Read(load) with { Values = [load.LatenciesMs().Max(), load.Outstanding] };
    })));

    // Counts what arrives in the time box. Then the link heals, so that the rest can be checked without a long wait.
    private static async Task<Measurement> SampleRateAsync(MeasureContext context, Profile profile, int seed)
    {
        await using Rig rig = await context.OpenAsync(profile, seed);
        long before = rig.Delivered;
        var load = new SaturatingLoad(rig);
        await load.Publishing.EndsWithinAsync(Math.Max(1, (profile.MeanLoss >= 0.5 ? 15 : 3) * context.Scale));
        double rate = (rig.Delivered - before) / (Clock.Now - load.StartedAt);

        Array.ForEach(rig.Links, link => link.Heal());
        bool isChecked = await load.FinishAsync().EndsWithinAsync(1.5);
        return new([rate], isChecked ? null : $"{rig.Published - rig.Delivered:N0} later messages were not waited for");
    }

    // The note is that of the sample whose last figure is the median.
    private static Measurement MedianOf(IReadOnlyList<Measurement> samples) => new(
        [.. samples[0].Values.Select((_, column) => samples.Select(sample => sample.Values[column]).Median())],
        samples.OrderBy(sample => sample.Values[^1]).ElementAt(samples.Count / 2).Note,
        [.. samples.Select(sample => sample.Values[^1])]);
}
