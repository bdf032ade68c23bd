using HarakaMQ.Broker;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Services;

/// <summary>Runs a broker as this process's whole job, in a terminal or as a service. A generic host would only cost memory.</summary>
internal static class BrokerProcess
{
    public static async Task<int> RunAsync(BrokerSettings settings, CancellationToken stop)
    {
        IServiceManager? manager = OperatingSystem.IsWindows() ? WindowsService.Manager : Systemd.Find();
        using ILoggerFactory logs = LoggerFactory.Create(logging => AddLog(logging, manager));
        await using BrokerHost broker = await BrokerHost.StartAsync(settings, logs, CancellationToken.None);
        string ready =
            $"HarakaMQ broker '{settings.Name}' ready on {broker.EndPoint}, with data in {Path.GetFullPath(settings.DataDirectory)}";
        Console.WriteLine(ready);
        manager?.ReportReady(ready);

        await broker.Completion.WaitAsync(stop).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        manager?.ReportStopping();
        await broker.DisposeAsync();
        await broker.Completion;
        return Exit.Done;
    }

    private static void AddLog(ILoggingBuilder logging, IServiceManager? manager)
    {
        // A fatal error is printed once, on the way out.
        logging.AddFilter(level => level is >= LogLevel.Information and < LogLevel.Critical);
        if (manager is not null)
        {
            manager.AddLog(logging);
            return;
        }

        logging.AddSimpleConsole(format => format.SingleLine = true)
            .AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace);
    }
}
