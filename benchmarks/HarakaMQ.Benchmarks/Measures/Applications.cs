using System.Diagnostics;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>The workloads that applications have: many topics, many connections, and properties that differ.</summary>
internal static class Applications
{
    public static readonly Shape ManyTopics = new(BodyBytes: 200, Topics: 1000);

    private const double Seconds = 4;
    private const double DeviceMessagesPerSecond = 5000;
    private const int DeviceRounds = 3;

    /// <summary>The rate, and the microseconds of CPU that the clients and the broker spend on a message.</summary>
    public static async Task<Measurement> RateAsync(MeasureContext context, Shape shape)
    {
        Rig rig = await context.OpenAsync(shape);
        var load = new ApplicationLoad(rig);

        // Each workload takes paths of its own, which the JIT has yet to optimize.
        await load.RateAsync(Seconds * context.Scale);
        (ResourceUsage clients, ResourceUsage brokers, long before) = (ResourceUsage.OfClients, ResourceUsage.OfBrokers, rig.Published);
        double rate = await load.RateAsync(Seconds * context.Scale);
        double perMessage = 1e6 / (rig.Published - before);
        return new([
            rate, ResourceUsage.OfClients.Since(clients).CpuSeconds * perMessage,
            ResourceUsage.OfBrokers.Since(brokers).CpuSeconds * perMessage]);
    }

    /// <summary>The latency of one connection at 200 msg/s, while 200 others of its process publish all that they can.</summary>
    public static async Task<Measurement> QuietBesideBusyAsync(MeasureContext context)
    {
        var crowd = new ApplicationLoad(await context.OpenAsync(ManyTopics with { Publishers = 200 }));
        Rig rig = await context.OpenAsync();
        Task busy = Task.Run(() => crowd.RateAsync(3 * context.Scale));
        await Clock.DelayAsync(0.5 * context.Scale);
        var quiet = new FixedRateLoad(rig, 2.5 * context.Scale);
        await Task.WhenAll(busy, quiet.FinishAsync());
        return Latency.Read(quiet);
    }

    /// <summary>The CPU and threads that one process needs to open 500 connections and have a message confirmed on each.</summary>
    public static async Task<Measurement> OpeningAsync(MeasureContext context)
    {
        int connections = context.Scaled(500);
        ResourceUsage before = ResourceUsage.OfClients;
        Rig rig = await context.OpenAsync(ManyTopics with { Publishers = Math.Min(connections, ManyTopics.Topics) });
        for (int publisher = 0; publisher < rig.Shape.Publishers; publisher++)
            await rig.PublishAsync(publisher);
        await rig.DrainAsync();
        return new([ResourceUsage.OfClients.Since(before).CpuSeconds, CountThreads()]);
    }

    /// <summary>The broker's microseconds of CPU for a message, when each of 10,000 devices sends one every two seconds.</summary>
    public static async Task<Measurement> DevicesAsync(MeasureContext context)
    {
        int devices = context.Scaled(10_000);
        Rig rig = await context.OpenAsync(ManyTopics with { Publishers = devices, Topics = devices });

        // A broker lets only so many new sessions a second in from one address.
        await SendFromEachAsync(rig, perSecond: 450);
        await SendFromEachAsync(rig, DeviceMessagesPerSecond);

        ResourceUsage before = ResourceUsage.OfBrokers;
        for (int round = 0; round < DeviceRounds; round++)
            await SendFromEachAsync(rig, DeviceMessagesPerSecond);
        ResourceUsage used = ResourceUsage.OfBrokers.Since(before);
        return new([used.CpuSeconds * 1e6 / (DeviceRounds * devices), used.ResidentMiB]);
    }

    // On a thread of its own, because .NET's timers tick too coarsely for this pace.
    private static async Task SendFromEachAsync(Rig rig, double perSecond)
    {
        await Task.Factory.StartNew(Send, TaskCreationOptions.LongRunning);
        await rig.Checkers[0].Progress.WaitForAsync(rig.Published);

        void Send()
        {
            double start = Clock.Now;
            for (int device = 0; device < rig.Shape.Publishers; device++)
            {
                if (Clock.Now < start + (device / perSecond))
                    Thread.Sleep(1);
                rig.PublishAsync(device).AsTask().GetAwaiter().GetResult();
            }
        }
    }

    private static int CountThreads()
    {
        using var self = Process.GetCurrentProcess();
        return self.Threads.Count;
    }
}
