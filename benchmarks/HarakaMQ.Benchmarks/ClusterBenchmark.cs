using System.Diagnostics;
using static HarakaMQ.Benchmarks.Report;

namespace HarakaMQ.Benchmarks;

/// <summary>Three brokers against a RabbitMQ quorum queue on three nodes, and the pause when the master is killed.</summary>
internal static class ClusterBenchmark
{
    private const double TimesRabbitMq = 5;
    private const double MaxDatagrams = 2000;
    private const double MaxPauseSeconds = 1.5;
    private const int Kills = 11;

    public static async Task<bool[]> RunAsync()
    {
        Rates rabbit;
        await using (QuorumQueuePeer peer = await QuorumQueuePeer.StartAsync())
        {
            await Workload.WarmUpAsync(peer);
            Print(peer.Name, rabbit = await Workload.MeasureAsync(peer));
        }

        using HarakaBrokers brokers = await HarakaBrokers.LaunchAsync(count: 3);
        int master = await brokers.FindMasterAsync();
        (Rates ours, double datagrams) = (default, 0);
        await using (HarakaPeer peer = await HarakaPeer.ConnectAsync(brokers, writesAt: (master + 1) % 3, readsAt: (master + 2) % 3))
        {
            (ours, datagrams) = await Workload.MeasureWithDatagramsAsync(peer);
            Print(peer.Name, ours);
        }

        if (await brokers.FindMasterAsync() != master)
            throw new InvalidOperationException("The master changed, so the messages did not go from follower to follower.");

        List<double> pauses = [];
        while (pauses.Count < Kills)
            pauses.Add(await MeasurePauseAsync(brokers));
        pauses.Sort();

        Console.WriteLine();
        return
        [
            Check($"{ours.Median / rabbit.Median:F1} times RabbitMQ", $"at least {TimesRabbitMq}",
                ours.Median >= TimesRabbitMq * rabbit.Median),
            Check($"{datagrams:F0} datagrams a round", $"at most {MaxDatagrams}", datagrams <= MaxDatagrams),
            Check(
                $"Killing the master pauses deliveries for {pauses[Kills / 2]:F2} s, "
                    + $"from {pauses[0]:F2} to {pauses[^1]:F2} in {Kills} kills",
                $"a median of at most {MaxPauseSeconds} s", pauses[Kills / 2] <= MaxPauseSeconds),
        ];
    }

    // The worst case: both clients are at the master, so they must move as well as wait for the election.
    private static async Task<double> MeasurePauseAsync(HarakaBrokers brokers)
    {
        int master = await brokers.FindMasterAsync();
        await using HarakaPeer peer = await HarakaPeer.ConnectAsync(brokers, master, master);
        var round = new Round(count: 300, isPaced: true);
        Task running = peer.RunAsync(round, pace: TimeSpan.FromMilliseconds(5));
        await Task.Delay(TimeSpan.FromMilliseconds(Random.Shared.Next(400, 600)));
        brokers.Kill(master);
        await running;
        await brokers.StartAsync(master);
        return Stopwatch.GetElapsedTime(0, round.LongestGap).TotalSeconds;
    }
}
