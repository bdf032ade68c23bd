using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

internal static class Throughput
{
    private const int SustainedMessages = 10_000_000;

    public static async Task<Reading> RoundsAsync(Bench bench)
    {
        Rig rig = await bench.OpenAsync();
        await Rounds.RunAsync(rig, least: 1, seconds: 0);
        double[] rates = await Rounds.RunAsync(rig, bench.Scaled(20), 8 * bench.Scale);
        return new([rates.Median(), rates.Min(), rates.Max(), rates.Length], Samples: rates);
    }

    /// <summary>In rounds of their own, because cutting up every batch slows TCP down.</summary>
    public static async Task<Reading> PacketsAsync(Bench bench)
    {
        Loopback.ActAsEthernet();
        Rig rig = await bench.OpenAsync();
        await Rounds.RunAsync(rig, least: 1, 0.2 * bench.Scale);
        long before = Loopback.Packets;
        double[] rounds = await Rounds.RunAsync(rig, least: 1, 0.8 * bench.Scale);
        return new([(Loopback.Packets - before) / (double)rounds.Length]);
    }

    public static async Task<Reading> SustainedAsync(Bench bench)
    {
        Rig rig = await bench.OpenAsync();
        double seconds = bench.Contender.IsOurs || bench.Contender.Name == "nats" ? 20 : 4;
        (Usage clients, Usage brokers, long allocated) = (Usage.OfClients, Usage.OfBrokers, GC.GetTotalAllocatedBytes(precise: true));
        double rate = await Flood.RateAsync(rig, seconds * bench.Scale, bench.Scaled(SustainedMessages));
        double allocatedMiB = (GC.GetTotalAllocatedBytes(precise: true) - allocated) / (1024.0 * 1024);
        (clients, brokers) = (Usage.OfClients.Since(clients), Usage.OfBrokers.Since(brokers));
        double[] costs = [clients.CpuSeconds, allocatedMiB, clients.WrittenMiB, brokers.CpuSeconds, brokers.WrittenMiB];
        return new([rate, rig.Published, .. costs.Select(cost => cost * 1e6 / rig.Published), clients.ResidentMiB, brokers.ResidentMiB]);
    }

    public static async Task<Reading> ShapedAsync(Bench bench, Shape shape) =>
        new([await Flood.RateAsync(await bench.OpenAsync(shape), 1.5 * bench.Scale)]);

    /// <summary>Counts what arrives in the time box. Then the link heals, so that the rest can be checked without a long wait.</summary>
    public static async Task<Reading> BehindAsync(Bench bench, Profile profile)
    {
        Rig rig = await bench.OpenAsync(profile);
        long before = rig.Delivered;
        var flood = new Flood(rig);
        await flood.Publishing.EndsWithinAsync(Math.Max(1, 3 * bench.Scale));
        double rate = (rig.Delivered - before) / (Time.Now - flood.StartedAt);
        Array.ForEach(rig.Links, link => link.Heal());
        bool isChecked = await flood.FinishAsync().EndsWithinAsync(1.5);
        return new([rate], isChecked ? null : $"{rig.Published - rig.Delivered:N0} later messages were not waited for");
    }

    /// <summary>The rate at which an empty queue whose subscriber is away takes in a small and a large backlog, by turns.</summary>
    public static async Task<Reading> BacklogAsync(Bench bench)
    {
        Rig rig = await bench.OpenAsync();
        (List<double> small, List<double> large) = ([], []);
        while (large.Count < bench.Scaled(5))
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
        double start = Time.Now;
        for (int sent = 0; sent < count; sent++)
            await rig.PublishAsync();
        await rig.WaitForConfirmsAsync();
        double rate = count / (Time.Now - start);
        await rig.OpenSubscribersAsync();
        await rig.SettleAsync();
        return rate;
    }
}
