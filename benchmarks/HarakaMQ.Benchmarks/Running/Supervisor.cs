using System.Diagnostics;
using System.Text.Json;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Measures;
using HarakaMQ.Benchmarks.Reports;

namespace HarakaMQ.Benchmarks.Running;

/// <summary>
/// Runs the contenders one after another, each in a worker with user, network and process namespaces of its own. So they need no root,
/// touch none of the machine's networks, inherit no heap or stalled client from one another, and leave no broker behind.
/// </summary>
internal sealed class Supervisor(Options options, Action<Result> report)
{
    public async Task RunAsync(CancellationToken stop)
    {
        if (options.Sections.Contains(ProfileCheck.Section)
            && await RunWorkerAsync(ProfileCheck.Section, stop) is var (profiles, reason) && profiles < ProfileCheck.Profiles.Length)
        {
            Console.Error.WriteLine($"Not every link was checked: {reason}");
        }

        foreach (Contender contender in options.Contenders.Where(contender => options.MeasuresOf(contender).Length > 0))
        {
            (int finished, string problem) = await RunWorkerAsync(contender.Name, stop);
            foreach (Measure measure in options.MeasuresOf(contender).Skip(finished))
                report(Result.Failed(contender.Name, measure, problem));
        }
    }

    private async Task<(int Finished, string Problem)> RunWorkerAsync(string name, CancellationToken stop)
    {
        const string Stopped = "not run: the run was interrupted or reached its limit of minutes";
        if (stop.IsCancellationRequested)
            return (0, Stopped);

        // Beside the program, because the temporary folder may be in memory, where a sync costs nothing.
        DirectoryInfo folder = Directory.CreateDirectory(Path.Combine(AppContext.BaseDirectory, $"data-{Environment.ProcessId}"));
        string[] arguments =
        [
            "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
            "dotnet", typeof(Supervisor).Assembly.Location, .. options.Sections, "--scale", $"{options.Scale}", "--worker", name,
        ];
        using Process worker = Process.Start(new ProcessStartInfo("unshare", arguments)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            Environment = { ["TMPDIR"] = folder.FullName },
        })!;

        int finished = 0;
        string problem = "the worker ended early; see its errors";
        using (stop.Register(worker.StandardInput.Close))
        {
            while (await worker.StandardOutput.ReadLineAsync(CancellationToken.None) is { } line)
            {
                if (!line.StartsWith('{'))
                {
                    problem = line;
                    continue;
                }

                report(JsonSerializer.Deserialize<Result>(line)!);
                finished++;
            }

            await worker.WaitForExitAsync(CancellationToken.None);
        }

        folder.Delete(recursive: true);
        return (finished, stop.IsCancellationRequested ? Stopped : problem);
    }
}
