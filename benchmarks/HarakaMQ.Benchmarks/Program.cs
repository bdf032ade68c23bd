using System.Runtime.InteropServices;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Benchmarks.Reports;
using HarakaMQ.Benchmarks.Running;

if (args is [ResourceUsage.ProbeFlag, string contender])
    return await ConfirmProbe.RunAsync(isOurs: contender == "haraka");

Options options;
try
{
    options = Options.Parse(args);
    if (options.Worker is null)
        Directory.CreateDirectory(options.Output);
}
catch (Exception error) when (error is FormatException or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine(args is ["--help" or "-h"] ? Options.Help : $"{error.Message}\n{Options.Help}");
    return 2;
}

if (!OperatingSystem.IsLinux())
{
    Console.Error.WriteLine("This benchmark needs Linux's namespaces. 'haraka bench' runs anywhere.");
    return 2;
}

if (options.Worker is not null)
{
    try
    {
        return await Worker.RunAsync(options);
    }
    catch (Exception error)
    {
        // The supervisor puts this line in the cells that stay empty.
        Console.WriteLine($"not run: {error.Message.ReplaceLineEndings(" ")}");
        return 1;
    }
}

using var stop = new CancellationTokenSource(TimeSpan.FromMinutes(options.Minutes));
using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);
using var terminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);
var report = new Report(options.Output, options.Sections, options.Scale);
await new Supervisor(options, report.Add).RunAsync(stop.Token);
return report.Finish() ? 0 : 1;

void Stop(PosixSignalContext signal)
{
    signal.Cancel = !stop.IsCancellationRequested;
    stop.Cancel();
}
