using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>The measures of groups, history and requests.</summary>
internal static class BackEnd
{
    private const int RequestBytes = 200;

    /// <summary>One plain subscriber and a group of four, by turns.</summary>
    public static async Task<Measurement> GroupAsync(MeasureContext context)
    {
        var plain = new ApplicationLoad(await context.OpenAsync(Applications.ManyTopics));
        var group = new ApplicationLoad(await context.OpenAsync(Applications.ManyTopics with { Workers = 4, IsGroup = true }));
        List<(double Plain, double Group)> rates = [];
        while (rates.Count < 6)
            rates.Add((await plain.RateAsync(context.Scale), await group.RateAsync(context.Scale)));
        return new([rates.Skip(1).Select(it => it.Plain).Median(), rates.Skip(1).Select(it => it.Group).Median()]);
    }

    /// <summary>Messages are delivered live and then replayed, while another client publishes and waits for each confirm.</summary>
    public static async Task<Measurement> HistoryAsync(MeasureContext context)
    {
        await SaturatingLoad.RateAsync(await context.OpenAsync(), 3 * context.Scale);
        Rig rig = await context.OpenAsync(Shape.Standard with { KeepsHistory = true });
        using var probe = new ConfirmProbe(context.Contender);
        await probe.P99DuringAsync(() => Clock.DelayAsync(4 * context.Scale));
        double quiet = await probe.P99DuringAsync(() => Clock.DelayAsync(3 * context.Scale));

        var live = await WatchAsync(() => SaturatingLoad.RateAsync(rig, 15 * context.Scale, context.Scaled(10_000_000)));
        var replay = await WatchAsync(ReplayAsync);

        // Where the reader takes the broker's cores, most of what another client waits for is the system's scheduler.
        using var cores = new SeparateCores();
        List<(double Quiet, (double Rate, double PeakMiB, double P99) Replay)> apart = [];
        while (apart.Count < 3)
            apart.Add((await probe.P99DuringAsync(() => Clock.DelayAsync(3 * context.Scale)), await WatchAsync(ReplayAsync)));

        double peakMiB = apart.Select(it => it.Replay).Concat([live, replay]).Max(it => it.PeakMiB);
        return new([
            rig.Published, live.Rate, replay.Rate, peakMiB, quiet, live.P99, replay.P99, apart.Select(it => it.Replay.Rate).Median(),
            apart.Select(it => it.Quiet).Median(), apart.Select(it => it.Replay.P99).Median()]);

        async Task<(double Rate, double PeakMiB, double P99)> WatchAsync(Func<Task<double>> load)
        {
            (double rate, double peak) = (0, 0);
            double p99 = await probe.P99DuringAsync(async () =>
            {
                Task<double> running = Task.Run(load);
                peak = await PeakMemoryAsync(running);
                rate = await running;
            });
            return (rate, peak, p99);
        }

        async Task<double> ReplayAsync()
        {
            double start = Clock.Now;
            await rig.OpenLateSubscriberAsync();
            await rig.DrainAsync();
            return rig.Published / (Clock.Now - start);
        }
    }

    /// <summary>Round trips a second, one at a time, and their median.</summary>
    public static async Task<Measurement> RequestsAsync(MeasureContext context, bool isDurable)
    {
        Caller caller = await ((IRequestBroker)context.Broker).OpenEchoAsync(isDurable ? "bench.durable" : "bench.echo", isDurable);
        await TimeCallsAsync(caller, 3 * context.Scale);
        List<double> times = await TimeCallsAsync(caller, 3 * context.Scale);
        foreach (IAsyncDisposable connection in caller.Connections)
            await connection.DisposeAsync();
        return new([1000 / times.Average(), times.Median()]);
    }

    private static async Task<List<double>> TimeCallsAsync(Caller caller, double seconds)
    {
        byte[] body = new byte[RequestBytes];
        List<double> times = [];
        for (double sent = Clock.Now, end = sent + seconds; sent < end; sent = Clock.Now)
        {
            if (await caller.CallAsync(body) != RequestBytes)
                throw new InvalidDataException("A reply was not its request.");
            times.Add(1000 * (Clock.Now - sent));
        }

        return times;
    }

    private static async Task<double> PeakMemoryAsync(Task until)
    {
        double peak = ResourceUsage.OfBrokers.ResidentMiB;
        while (!await until.EndsWithinAsync(0.1))
            peak = Math.Max(peak, ResourceUsage.OfBrokers.ResidentMiB);
        return peak;
    }
}
