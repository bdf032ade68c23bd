using System.Diagnostics;
using System.Globalization;

namespace HarakaMQ.Tests.Chaos;

/// <summary>Real brokers with the real Raft engine under a seeded mix of faults. <c>tests/chaos</c> runs it.</summary>
public sealed class ChaosTests
{
    [Fact(Explicit = true)]
    public async Task Every_message_arrives_once_and_in_order_and_the_cluster_is_whole_again_after_each_round_of_faults()
    {
        var duration = TimeSpan.FromMinutes(Setting("CHAOS_MINUTES"));
        var random = new Random(Setting("CHAOS_SEED"));
        await using Site site = await Site.StartAsync(random);
        await using Workload workload = await Workload.StartAsync(site, new Random(random.Next()));
        var nemesis = new Nemesis(site, workload, random, Environment.GetEnvironmentVariable("CHAOS_FAULTS"));
        string round = "the start";
        try
        {
            for (var clock = Stopwatch.StartNew(); clock.Elapsed < duration;)
            {
                Fault[] faults = nemesis.PlanRound();
                round = $@"{clock.Elapsed:h\:mm\:ss} {string.Join("; ", faults.Select(fault => fault.Name))}";
                Console.WriteLine(round);
                workload.TakeLongestPause();
                await Task.WhenAll(faults.Select(fault => fault.StrikeAndHealAsync()));
                await site.UntilWholeAsync();

                // Most rounds begin with the last one's backlog still on its way.
                await (random.Next(4) == 0 ? workload.SettleAsync() : workload.UntilFlowingAsync());
                site.CheckLogs();
                Console.WriteLine($"        whole; deliveries paused for at most {workload.TakeLongestPause().TotalSeconds:F1} s");
                foreach (string reason in workload.TakeBlocks())
                    Console.WriteLine($"        the steady publisher was blocked: {reason}");
            }

            await workload.SettleAsync();
            Console.WriteLine(workload.Describe());
        }
        catch (Exception error)
        {
            // In the failure itself, because 'dotnet test' does not show the console.
            throw new InvalidOperationException($"After {round}:\n{workload.Describe()}\n{await site.DescribeAsync()}", error);
        }
    }

    private static int Setting(string name) => int.Parse(Environment.GetEnvironmentVariable(name) ?? "1", CultureInfo.InvariantCulture);
}
