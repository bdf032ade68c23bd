using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>A publisher behind a slow link, with its subscriber beside the broker.</summary>
internal static class Bottleneck
{
    private static readonly double BytesPerSecond = Profile.Bottleneck.MegabitsPerSecond * 1e6 / 8;

    public static async Task<Measurement> AloneAsync(MeasureContext context)
    {
        var meter = new ResendMeter();
        Link link = Network.Add(Profile.Bottleneck, resends: meter);
        double used = await ShareAsync(context, link, seconds: 6, () => link.BusyUpSeconds);
        return new([used, meter.ResentBytes / (double)meter.SentBytes]);
    }

    public static async Task<Measurement> BesideTcpAsync(MeasureContext context, string congestionControl)
    {
        Link link = Network.Add(Profile.Bottleneck);
        using var flow = new TcpFlow(link, congestionControl);

        // BBR probes its round trip every ten seconds, so a shorter time would show only its start.
        return new([await ShareAsync(context, link, seconds: 18, () => flow.ReceivedBytes / BytesPerSecond)]);
    }

    // The share of the time for which the link carried the traffic. The first quarter is left out, while congestion control converges.
    private static async Task<double> ShareAsync(MeasureContext context, Link link, double seconds, Func<double> linkSeconds)
    {
        var load = new SaturatingLoad(await context.OpenAsync(Shape.Standard, link));
        await load.Publishing.EndsWithinAsync(seconds / 3 * context.Scale);
        double start = Clock.Now;
        double before = linkSeconds();
        await load.Publishing.EndsWithinAsync(seconds * context.Scale);
        double share = (linkSeconds() - before) / (Clock.Now - start);
        await load.FinishAsync();
        return share;
    }
}
