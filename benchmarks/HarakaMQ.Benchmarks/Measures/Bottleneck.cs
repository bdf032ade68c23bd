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
        double used = await ShareAsync(bench, link, seconds: 6, () => link.BusyUpSeconds);
        return new([used, meter.ResentBytes / (double)meter.SentBytes]);
    }

    public static async Task<Reading> BesideTcpAsync(Bench bench, string congestionControl)
    {
        Link link = Network.Add(Profile.Bottleneck, Seeds.First);
        using var flow = new TcpFlow(link, congestionControl);

        // BBR probes its round trip every ten seconds, so a shorter time would show only its start.
        return new([await ShareAsync(bench, link, seconds: 18, () => flow.ReceivedBytes / BytesPerSecond)]);
    }

    // Leaves out the first quarter of the time, in which the flows find their rates.
    private static async Task<double> ShareAsync(Bench bench, Link link, double seconds, Func<double> linkSeconds)
    {
        var flood = new Flood(await bench.OpenAsync(Shape.Standard, link));
        await flood.Publishing.EndsWithinAsync(seconds / 3 * bench.Scale);
        (double start, double before) = (Time.Now, linkSeconds());
        await flood.Publishing.EndsWithinAsync(seconds * bench.Scale);
        double share = (linkSeconds() - before) / (Time.Now - start);
        await flood.FinishAsync();
        return share;
    }
}
