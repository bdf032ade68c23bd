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
        Rig other = await context.OpenAsync();
        await TimeConfirmsAsync(other, Clock.DelayAsync(context.Scale));
        double quiet = await TimeConfirmsAsync(other, Clock.DelayAsync(3 * context.Scale));

        Task<double> live = SaturatingLoad.RateAsync(rig, 15 * context.Scale, context.Scaled(10_000_000));
        double[] beside = await Task.WhenAll(TimeConfirmsAsync(other, live), PeakMemoryAsync(live));
        Task<double> replay = Task.Run(ReplayAsync);
        double[] during = await Task.WhenAll(TimeConfirmsAsync(other, replay), PeakMemoryAsync(replay));
        return new([rig.Published, await live, await replay, Math.Max(beside[1], during[1]), quiet, beside[0], during[0]]);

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

    // Gives the p99. It has a thread of its own, so as not to wait for the pool behind the load.
    private static Task<double> TimeConfirmsAsync(Rig rig, Task until) => Task.Factory.StartNew(
        () =>
        {
            List<double> times = [];
            for (; times.Count == 0 || !until.IsCompleted; Thread.Sleep(1))
            {
                double sent = Clock.Now;
                rig.PublishAsync().AsTask().GetAwaiter().GetResult();
                rig.WaitForConfirmsAsync().GetAwaiter().GetResult();
                times.Add(1000 * (Clock.Now - sent));
            }

            return times.Percentile(0.99);
        },
        TaskCreationOptions.LongRunning);

    private static async Task<double> PeakMemoryAsync(Task until)
    {
        double peak = ResourceUsage.OfBrokers.ResidentMiB;
        while (!await until.EndsWithinAsync(0.1))
            peak = Math.Max(peak, ResourceUsage.OfBrokers.ResidentMiB);
        return peak;
    }
}
