using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>What a small device pays: packets, bytes, memory and idle CPU.</summary>
internal static class Frugality
{
    private const int LoneBodyBytes = 30;

    // Two of HarakaMQ's keep-alives.
    private const double IdleSeconds = 40;

    public static async Task<Reading> LoneMessagesAsync(Bench bench)
    {
        Link link = Network.Add(Profile.Clean, Seeds.First);
        Rig rig = await bench.OpenAsync(new Shape(LoneBodyBytes), link);
        await SendOneAsync(rig);
        (Traffic before, int count) = (link.Traffic, bench.Scaled(10));
        for (int sent = 0; sent < count; sent++)
            await SendOneAsync(rig);
        double efficiency = LoneBodyBytes * count / (double)(link.Traffic - before).Bytes;

        await rig.ClosePublishersAsync();
        await Time.PassAsync(0.3);
        before = link.Traffic;
        await rig.OpenPublishersAsync();
        await rig.PublishAsync();
        await rig.SettleAsync();
        await rig.ClosePublishersAsync();
        await Time.PassAsync(0.3);
        Traffic wake = link.Traffic - before;
        return new([efficiency, wake.Packets, wake.Bytes]);
    }

    public static async Task<Reading> AllocationAsync(Bench bench)
    {
        Rig rig = await bench.OpenAsync();
        await Rounds.RunAsync(rig, bench.Scaled(50), seconds: 0);
        (long before, int rounds) = (GC.GetTotalAllocatedBytes(precise: true), bench.Scaled(300));
        await Rounds.RunAsync(rig, rounds, seconds: 0);
        double bytes = (GC.GetTotalAllocatedBytes(precise: true) - before) / ((double)rounds * Rounds.Messages);
        return new([bytes, bytes - Shape.Standard.BodyBytes]);
    }

    public static async Task<Reading> IdleAsync(Bench bench) => new((await WatchIdleAsync(bench, 1.5 * bench.Scale))[..2]);

    public static async Task<Reading> IdleDayAsync(Bench bench)
    {
        double seconds = IdleSeconds * (bench.Scale < 1 ? bench.Scale : Math.Floor(bench.Scale));
        return new(await WatchIdleAsync(bench, seconds), seconds == IdleSeconds ? null : $"watched for {seconds:N0} s, not {IdleSeconds}");
    }

    private static async Task<double[]> WatchIdleAsync(Bench bench, double seconds)
    {
        Link link = Network.Add(Profile.Clean, Seeds.First);
        await bench.OpenAsync(Shape.Standard, subscriberLink: link);
        await Time.PassAsync(1);
        (Usage before, Traffic sent) = (Usage.OfBrokers, link.Traffic);
        await Time.PassAsync(seconds);
        (Usage used, double days) = (Usage.OfBrokers.Since(before), TimeSpan.FromSeconds(seconds).TotalDays);
        sent = link.Traffic - sent;
        return [used.ResidentMiB, used.CpuSeconds / seconds, sent.Packets / days, sent.Bytes / days];
    }

    // The pause outlasts TCP's delayed ack, which is part of a lone message's cost.
    private static async Task SendOneAsync(Rig rig)
    {
        await rig.PublishAsync();
        await rig.SettleAsync();
        await Time.PassAsync(0.06);
    }
}
