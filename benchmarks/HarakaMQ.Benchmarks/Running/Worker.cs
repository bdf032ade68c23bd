using System.Text.Json;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Measures;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Benchmarks.Reports;

namespace HarakaMQ.Benchmarks.Running;

/// <summary>Runs one contender's measures inside the supervisor's namespaces, and prints each as a line of JSON.</summary>
internal static class Worker
{
    private const double GraceSeconds = 20;
    private const double WarmUpSeconds = 3;

    public static async Task<int> RunAsync(Options options)
    {
        // Outside its own namespaces, a worker would change the machine's own loopback, and leave its brokers running.
        if (Environment.ProcessId != 1)
            throw new InvalidOperationException("--worker is for the benchmark's own use.");

        // The supervisor closes the input to stop this worker, and so does its death.
        new Thread(() =>
        {
            Console.In.ReadToEnd();
            Environment.Exit(1);
        })
        { IsBackground = true }.Start();

        Loopback.UseDefaults();
        await (options.Worker == ProfileCheck.Section
            ? CheckProfilesAsync(options.Scale)
            : MeasureAsync(Contender.All.Single(contender => contender.Name == options.Worker), options));
        return 0;
    }

    private static Task CheckProfilesAsync(double scale) => Task.WhenAll(ProfileCheck.Profiles.Select(profile => Task.Factory.StartNew(
        () => Print(Result.Of(profile.Name, ProfileCheck.Section, ProfileCheck.Columns, ProfileCheck.Run(profile, scale))),
        TaskCreationOptions.LongRunning)));

    private static async Task MeasureAsync(Contender contender, Options options)
    {
        if (contender.Role == Role.SlowDisk)
            SlowSyncs.Begin(TimeSpan.FromMilliseconds(10));

        IBroker broker = await contender.StartAsync();
        bool isWarm = false;
        foreach (Measure measure in options.MeasuresOf(contender))
        {
            if (!measure.IsCold && !isWarm)
            {
                isWarm = true;
                Result warmUp = await TryAsync(contender, broker, measure with { RunAsync = WarmUpAsync, Columns = [] }, options.Scale);
                if (warmUp.Fault is { } fault)
                    Console.Error.WriteLine($"{contender.Name}: the warm-up went wrong: {fault}");
            }

            Print(await TryAsync(contender, broker, measure, options.Scale));
        }
    }

    private static async Task<Measurement> WarmUpAsync(MeasureContext context) =>
        new(await Rounds.RunAsync(await context.OpenAsync(), minRounds: 1, WarmUpSeconds * context.Scale));

    private static async Task<Result> TryAsync(Contender contender, IBroker broker, Measure measure, double scale)
    {
        double start = Clock.Now;
        double limit = GraceSeconds + (measure.Seconds * Math.Max(1, scale));
        Result result;
        await using (var context = new MeasureContext(contender, broker, scale))
        {
            try
            {
                Task<Measurement> running = Task.Run(() => measure.RunAsync(context));
                result = await running.EndsWithinAsync(limit)
                    ? Result.Of(contender.Name, measure.Section, measure.Columns, await running) with { Fault = context.Fault }
                    : Result.Failed(contender.Name, measure, $"stalled for {limit:N0} s with {context.Progress}");
            }
            catch (Exception error)
            {
                result = Result.Failed(contender.Name, measure, $"{error.GetType().Name}: {error.Message} ({context.Progress})");
            }
        }

        Loopback.UseDefaults();
        return result with { Version = broker.Version, Seconds = Clock.Now - start };
    }

    private static void Print(Result result) => Console.WriteLine(JsonSerializer.Serialize(result));
}
