using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>The measures of messages a second.</summary>
internal static class Throughput
{
    private const int SustainedMessages = 10_000_000;

    public static async Task<Measurement> RoundsAsync(MeasureContext context)
    {
        Rig rig = await context.OpenAsync();
        await Rounds.RunAsync(rig, minRounds: 1, seconds: 0);
        double[] rates = await Rounds.RunAsync(rig, context.Scaled(20), 8 * context.Scale);
        return new([rates.Median(), rates.Min(), rates.Max(), rates.Length], Samples: rates);
    }

    /// <summary>Counts packets in separate rounds, because turning offloads off slows TCP down.</summary>
    public static async Task<Measurement> PacketsAsync(MeasureContext context)
    {
        Loopback.ActAsEthernet();
        Rig rig = await context.OpenAsync();
        await Rounds.RunAsync(rig, minRounds: 1, 0.2 * context.Scale);
        long before = Loopback.Packets;
        double[] rounds = await Rounds.RunAsync(rig, minRounds: 1, 0.8 * context.Scale);
        return new([(Loopback.Packets - before) / (double)rounds.Length]);
    }

    public static async Task<Measurement> SustainedAsync(MeasureContext context)
    {
        Rig rig = await context.OpenAsync();
        double seconds = context.Contender.IsOurs || context.Contender.Name == "nats" ? 20 : 4;
        ResourceUsage clients = ResourceUsage.OfClients;
        ResourceUsage brokers = ResourceUsage.OfBrokers;
        long allocated = GC.GetTotalAllocatedBytes(precise: true);
        double rate = await SaturatingLoad.RateAsync(rig, seconds * context.Scale, context.Scaled(SustainedMessages));
        double allocatedMiB = (GC.GetTotalAllocatedBytes(precise: true) - allocated) / (1024.0 * 1024);
        clients = ResourceUsage.OfClients.Since(clients);
        brokers = ResourceUsage.OfBrokers.Since(brokers);
        double[] costs = [clients.CpuSeconds, allocatedMiB, clients.WrittenMiB, brokers.CpuSeconds, brokers.WrittenMiB];
        return new([rate, rig.Published, .. costs.Select(cost => cost * 1e6 / rig.Published), clients.ResidentMiB, brokers.ResidentMiB]);
    }

    public static async Task<Measurement> ShapedAsync(MeasureContext context, Shape shape) =>
        new([await SaturatingLoad.RateAsync(await context.OpenAsync(shape), 1.5 * context.Scale)]);

    /// <summary>The rate at which an empty queue whose subscriber is away takes in a small and a large backlog, by turns.</summary>
    public static async Task<Measurement> BacklogAsync(MeasureContext context)
    {
        Rig rig = await context.OpenAsync();
        List<double> small = [];
        List<double> large = [];
        while (large.Count < context.Scaled(5))
        {
            for (int repeat = 0; repeat < 5; repeat++)
                small.Add(await FillAndDrainAsync(rig, Rounds.Messages));
            large.Add(await FillAndDrainAsync(rig, 1_000_000));
        }

        return new([small.Median(), large.Median()]);
    }

    private static async Task<double> FillAndDrainAsync(Rig rig, int count)
    {
        await rig.CloseSubscribersAsync();
        double start = Clock.Now;
        for (int sent = 0; sent < count; sent++)
            await rig.PublishAsync();
        await rig.WaitForConfirmsAsync();
        double rate = count / (Clock.Now - start);
        await rig.OpenSubscribersAsync();
        await rig.DrainAsync();
        return rate;
    }
}
