using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>What a small device pays: packets, bytes, memory and idle CPU.</summary>
internal static class Footprint
{
    private const int LoneBodyBytes = 30;

    // Two of HarakaMQ's keep-alives.
    private const double IdleSeconds = 40;

    public static async Task<Measurement> LoneMessagesAsync(MeasureContext context)
    {
        Link link = Network.Add(Profile.Clean);
        Rig rig = await context.OpenAsync(new Shape(LoneBodyBytes), link);
        await SendOneAsync(rig);
        Traffic before = link.Traffic;
        int count = context.Scaled(10);
        for (int sent = 0; sent < count; sent++)
            await SendOneAsync(rig);
        double efficiency = LoneBodyBytes * count / (double)(link.Traffic - before).Bytes;

        await rig.ClosePublishersAsync();
        await Clock.DelayAsync(0.3);
        before = link.Traffic;
        await rig.OpenPublishersAsync();
        await rig.PublishAsync();
        await rig.DrainAsync();
        await rig.ClosePublishersAsync();
        await Clock.DelayAsync(0.3);
        Traffic wake = link.Traffic - before;
        return new([efficiency, wake.Packets, wake.Bytes]);
    }

    public static async Task<Measurement> AllocationAsync(MeasureContext context)
    {
        Rig rig = await context.OpenAsync();
        await Rounds.RunAsync(rig, context.Scaled(50), seconds: 0);
        long before = GC.GetTotalAllocatedBytes(precise: true);
        int rounds = context.Scaled(300);
        await Rounds.RunAsync(rig, rounds, seconds: 0);
        double bytes = (GC.GetTotalAllocatedBytes(precise: true) - before) / ((double)rounds * Rounds.Messages);
        return new([bytes, bytes - Shape.Standard.BodyBytes]);
    }

    public static async Task<Measurement> IdleAsync(MeasureContext context) =>
        new((await WatchIdleAsync(context, 1.5 * context.Scale))[..2]);

    public static async Task<Measurement> IdleDayAsync(MeasureContext context)
    {
        double seconds = IdleSeconds * (context.Scale < 1 ? context.Scale : Math.Floor(context.Scale));
        string? note = seconds == IdleSeconds ? null : $"watched for {seconds:N0} s, not {IdleSeconds}";
        return new(await WatchIdleAsync(context, seconds), note);
    }

    /// <summary>All connect at once. One message to all of them then shows that they are there.</summary>
    public static async Task<Measurement> IdleFleetAsync(MeasureContext context)
    {
        double start = Clock.Now;
        Rig rig = await context.OpenAsync(new Shape(Subscribers: context.Scaled(10_000)));
        double opening = Clock.Now - start;
        await rig.PublishAsync();
        await rig.DrainAsync();
        await Clock.DelayAsync(5 * context.Scale);
        ResourceUsage before = ResourceUsage.OfBrokers;
        await Clock.DelayAsync(5 * context.Scale);
        ResourceUsage used = ResourceUsage.OfBrokers.Since(before);
        return new([opening, used.ResidentMiB, used.CpuSeconds / (5 * context.Scale)]);
    }

    private static async Task<double[]> WatchIdleAsync(MeasureContext context, double seconds)
    {
        Link link = Network.Add(Profile.Clean);
        await context.OpenAsync(Shape.Standard, subscriberLink: link);
        await Clock.DelayAsync(1);
        ResourceUsage before = ResourceUsage.OfBrokers;
        Traffic sent = link.Traffic;
        await Clock.DelayAsync(seconds);
        ResourceUsage used = ResourceUsage.OfBrokers.Since(before);
        double days = TimeSpan.FromSeconds(seconds).TotalDays;
        sent = link.Traffic - sent;
        return [used.ResidentMiB, used.CpuSeconds / seconds, sent.Packets / days, sent.Bytes / days];
    }

    // The pause outlasts TCP's delayed ack, which is part of a lone message's cost.
    private static async Task SendOneAsync(Rig rig)
    {
        await rig.PublishAsync();
        await rig.DrainAsync();
        await Clock.DelayAsync(0.06);
    }
}
