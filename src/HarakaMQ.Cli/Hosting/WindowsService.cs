using System.Diagnostics;
using System.Runtime.Versioning;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Hosting.WindowsServices;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace HarakaMQ.Cli.Hosting;

/// <summary>Sets the host up for Windows' service control manager.</summary>
[SupportedOSPlatform("windows")]
internal static class WindowsService
{
    // The install script registers the service and the event source under this name.
    private const string Name = "HarakaMQ";

    public static bool IsCurrentProcess => WindowsServiceHelpers.IsWindowsService();

    public static void AddTo(HostApplicationBuilder builder)
    {
        // A service has no console, so even a mistake in its settings must go to the event log.
        Console.SetError(new EventLogWriter());
        builder.Logging.AddEventLog(log => log.SourceName = Name);
        builder.Services.AddWindowsService(service => service.ServiceName = Name);
        builder.Services.AddSingleton<IHostLifetime, PendingUntilDoneLifetime>();
    }

    /// <summary>
    /// Keeps the service "start pending" until the broker is ready, and "stop pending" until it has stopped, however long either takes.
    /// The base class reports "running" before the host starts, so <c>Start-Service</c> would succeed for a broker that cannot start.
    /// </summary>
    private sealed class PendingUntilDoneLifetime(
        IHostEnvironment environment, IHostApplicationLifetime application, ILoggerFactory logs, IOptions<HostOptions> host,
        IOptions<WindowsServiceLifetimeOptions> service) : WindowsServiceLifetime(environment, application, logs, host, service)
    {
        private static readonly TimeSpan ProgressInterval = TimeSpan.FromSeconds(5);

        private readonly IHostApplicationLifetime _application = application;

        protected override void OnStart(string[] args)
        {
            base.OnStart(args);
            WaitWithProgress(_application.ApplicationStarted);
        }

        // The base class must be told first: only then does the host leave it to Windows to end the service.
        protected override void OnStop()
        {
            Task stopping = Task.Run(base.OnStop);
            WaitWithProgress(_application.ApplicationStopped);
            stopping.Wait();
        }

        private void WaitWithProgress(CancellationToken done)
        {
            while (!done.WaitHandle.WaitOne(ProgressInterval))
                RequestAdditionalTime(2 * ProgressInterval);
        }
    }

    private sealed class EventLogWriter : StringWriter
    {
        public override void WriteLine(string? value) => EventLog.WriteEntry(Name, value, EventLogEntryType.Error);
    }
}
