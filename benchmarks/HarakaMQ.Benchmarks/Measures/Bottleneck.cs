using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>A publisher behind a slow link, with its subscriber beside the broker.</summary>
internal static class Bottleneck
{
    private static readonly double BytesPerSecond = Profile.Bottleneck.MegabitsPerSecond * 1e6 / 8;

    public static async Task<Reading> AloneAsync(Bench bench)
    {
        Link link = Network.Add(Profile.Bottleneck, Seeds.First);
        ResendMeter meter = link.Resends = new ResendMeter();
        double used = await ShareAsync(bench, link, () => link.BusyUpSeconds);
        return new([used, meter.ResentBytes / (double)meter.SentBytes]);
    }

    public static async Task<Reading> BesideTcpAsync(Bench bench, string congestionControl)
    {
        Link link = Network.Add(Profile.Bottleneck, Seeds.First);
        using var flow = new TcpFlow(link, congestionControl);
        return new([await ShareAsync(bench, link, () => flow.ReceivedBytes / BytesPerSecond)]);
    }

    // Leaves out the first quarter of the time, in which the flows find their rates.
    private static async Task<double> ShareAsync(Bench bench, Link link, Func<double> linkSeconds)
    {
        var flood = new Flood(await bench.OpenAsync(Shape.Standard, link));
        await flood.Publishing.EndsWithinAsync(2 * bench.Scale);
        (double start, double before) = (Time.Now, linkSeconds());
        await flood.Publishing.EndsWithinAsync(6 * bench.Scale);
        double share = (linkSeconds() - before) / (Time.Now - start);
        await flood.FinishAsync();
        return share;
    }
}
