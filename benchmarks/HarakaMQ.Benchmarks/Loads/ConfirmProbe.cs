using System.Diagnostics;
using System.Globalization;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>
/// Times the confirm of one small message after another. It has a process of its own, so that the load's threads and garbage collections
/// are not counted against the broker.
/// </summary>
internal sealed class ConfirmProbe(Contender contender) : IDisposable
{
    private readonly Process _process = Process.Start(
        new ProcessStartInfo("dotnet", [typeof(ConfirmProbe).Assembly.Location, ResourceUsage.ProbeFlag, contender.Name])
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,

            // Its idle threads would otherwise spin on the broker's core.
            Environment = { ["DOTNET_ThreadPool_UnfairSemaphoreSpinLimit"] = "0" },
        })!;

    /// <summary>The probe's process. It answers each line of input with the p99 since the line before, in milliseconds.</summary>
    public static async Task<int> RunAsync(bool isOurs)
    {
        IBroker broker = isOurs ? HarakaBroker.Attach() : await JetStreamBroker.AttachAsync();
        var rig = new Rig(Shape.Standard, await broker.CreateTopicAsync("probe", Shape.Standard), null, null);
        await rig.OpenPublishersAsync();
        while (true)
        {
            Task<string?> question = Task.Factory.StartNew(Console.ReadLine, TaskCreationOptions.LongRunning);
            List<double> times = [];
            for (; times.Count == 0 || !question.IsCompleted; Thread.Sleep(1))
            {
                double sent = Clock.Now;
                await rig.PublishAsync();
                await rig.WaitForConfirmsAsync();
                times.Add(1000 * (Clock.Now - sent));
            }

            if (await question is null)
                return 0;
            Console.WriteLine(times.Percentile(0.99).ToString(CultureInfo.InvariantCulture));
        }
    }

    public async Task<double> P99DuringAsync(Func<Task> load)
    {
        await AskAsync();
        await Task.Run(load);
        return await AskAsync();
    }

    public void Dispose()
    {
        _process.StandardInput.Close();
        _process.WaitForExit();
        _process.Dispose();
    }

    private async Task<double> AskAsync()
    {
        await _process.StandardInput.WriteLineAsync();
        string answer = await _process.StandardOutput.ReadLineAsync() ?? throw new InvalidOperationException("The probe has ended.");
        return double.Parse(answer, CultureInfo.InvariantCulture);
    }
}
