using System.Runtime.InteropServices;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Services;
using HarakaMQ.Cli.Errors;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Hosting;

/// <summary>Runs a broker in the generic host as this process's whole job: in a terminal, under systemd or as a Windows service.</summary>
internal static partial class BrokerProcess
{
    /// <summary>Returns the exit code once the broker has stopped, or throws the broker's failure.</summary>
    /// <param name="readSettings">Called once errors can be seen, which in a Windows service needs the event log.</param>
    /// <param name="stop">Asks for a clean stop.</param>
    public static async Task<int> RunAsync(Func<BrokerSettings> readSettings, CancellationToken stop)
    {
        ReadSocketsInline();
        HostApplicationBuilder builder = CreateBuilder();
        BrokerSettings settings = readSettings();
        builder.Services.AddSingleton(provider => new BrokerService(settings, provider.GetRequiredService<ILoggerFactory>()));
        builder.Services.AddHostedService(provider => provider.GetRequiredService<BrokerService>());

        IHost host = builder.Build();
        await using var disposal = (IAsyncDisposable)host;
        IHostApplicationLifetime lifetime = host.Services.GetRequiredService<IHostApplicationLifetime>();
        using CancellationTokenRegistration onStop = stop.Register(lifetime.StopApplication);
        using PosixSignalRegistration? onHangUp = IgnoreHangUp(host.Services.GetRequiredService<ILoggerFactory>());
        try
        {
            await host.StartAsync(CancellationToken.None);
        }
        catch (OperationCanceledException) when (lifetime.ApplicationStopping.IsCancellationRequested)
        {
            // A stop during the start is no failure. Disposing the host stops the broker, if it got that far.
            return Exit.Done;
        }

        BrokerHost broker = host.Services.GetRequiredService<BrokerService>().Broker!;
        string ready =
            $"HarakaMQ broker '{settings.Name}' ready on {broker.EndPoint}, with data in {Path.GetFullPath(settings.DataDirectory)}";
        Console.WriteLine(ready);
        if (Systemd.IsListening)
            Systemd.ShowStatus(host.Services, ready);

        // A broker also stops by itself: when it fails, and when it is removed from its cluster.
        await broker.Completion.WaitAsync(lifetime.ApplicationStopping).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);

        // Stopping the host reports a clean stop, after which Windows would not restart a failed broker.
        if (!broker.Completion.IsFaulted)
            await host.StopAsync(CancellationToken.None);
        await broker.Completion;
        return Exit.Done;
    }

    // The threads that poll TCP sockets then also read them, which saves a switch for each packet. They share the broker's lock, so few
    // do. The runtime has only variables for this, and an embedded broker leaves the choice to its app.
    private static void ReadSocketsInline()
    {
        SetDefault("DOTNET_SYSTEM_NET_SOCKETS_INLINE_COMPLETIONS", 1);
        SetDefault("DOTNET_SYSTEM_NET_SOCKETS_THREAD_COUNT", Math.Max(1, Environment.ProcessorCount / 4));

        static void SetDefault(string name, int value) =>
            Environment.SetEnvironmentVariable(name, Environment.GetEnvironmentVariable(name) ?? $"{value}");
    }

    // A closed terminal and log rotation both send it. On Windows it means that the console is closing, which cannot be refused.
    private static PosixSignalRegistration? IgnoreHangUp(ILoggerFactory loggers)
    {
        ILogger logger = loggers.CreateLogger("HarakaMQ.Broker");
        return OperatingSystem.IsWindows() ? null : PosixSignalRegistration.Create(PosixSignal.SIGHUP, signal =>
        {
            signal.Cancel = true;
            LogHangUp(logger);
        });
    }

    [LoggerMessage(LogLevel.Information, "SIGHUP is ignored. Settings are read only at the start, and SIGTERM stops the broker.")]
    private static partial void LogHangUp(ILogger logger);

    private static HostApplicationBuilder CreateBuilder()
    {
        // The default builder would also read appsettings.json and DOTNET_ variables, and watch files.
        HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(settings: null);

        // The broker bounds its own hand-over, and its last checkpoint should not be abandoned.
        builder.Services.Configure<HostOptions>(options => options.ShutdownTimeout = Timeout.InfiniteTimeSpan);
        builder.Logging.AddFilter(IsShown);
        if (OperatingSystem.IsWindows() && WindowsService.IsCurrentProcess)
        {
            WindowsService.AddTo(builder);
            return builder;
        }

        // Standard output is for the ready line alone.
        builder.Logging.AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace);
        if (Systemd.IsListening)
            Systemd.AddTo(builder);
        else
            builder.Logging.AddSimpleConsole(format => format.SingleLine = true);
        return builder;
    }

    // Program prints a fatal error as one line. The critical entry and the host's own entries would repeat it, or the ready line.
    private static bool IsShown(string? category, LogLevel level) =>
        level is >= LogLevel.Information and < LogLevel.Critical && category?.StartsWith("Microsoft.", StringComparison.Ordinal) != true;
}
