using System.Diagnostics;
using System.Runtime.Versioning;
using System.ServiceProcess;
using Microsoft.Extensions.Hosting.WindowsServices;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Services;

/// <summary>Answers Windows' service control manager. The service itself is nested, so that its libraries load only when it runs.</summary>
[SupportedOSPlatform("windows")]
internal static class WindowsService
{
    // The install script registers the event source of this name.
    private const string Name = "HarakaMQ";

    /// <summary>Null unless this process is a service.</summary>
    public static IServiceManager? Manager { get; private set; }

    /// <summary>Runs the command, as a service if the service control manager started this process, and returns its exit code.</summary>
    public static async Task<int> RunAsync(Func<Task<int>> command, CancellationTokenSource stop)
    {
        if (!WindowsServiceHelpers.IsWindowsService())
            return await command();

        // A service has no console, so even a mistake in its settings must reach the event log.
        Console.SetError(new EventLogLines());
        using var service = new Service(stop);
        Manager = service;
        Task dispatcher = Task.Factory.StartNew(
            () => ServiceBase.Run(service), CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);
        int code = await command();

        // Windows restarts a service whose process ends without having reported a stop.
        if (code == Exit.Done || stop.IsCancellationRequested)
        {
            service.ReportEnd(code);
            await dispatcher;
        }

        return code;
    }

    private sealed class Service : ServiceBase, IServiceManager
    {
        private static readonly TimeSpan ProgressInterval = TimeSpan.FromSeconds(5);

        private readonly TaskCompletionSource _ready = new(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly TaskCompletionSource _ended = new(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly CancellationTokenSource _stop;
        private volatile bool _wasTold;

        public Service(CancellationTokenSource stop) => (_stop, ServiceName, CanShutdown, AutoLog) = (stop, Name, true, false);

        public void AddLog(ILoggingBuilder logging) => logging.AddEventLog(log => log.SourceName = Name);

        public void ReportReady(string status) => _ready.TrySetResult();

        public void ReportStopping()
        {
            // Windows knows of a stop that it asked for, and hears of any other at its end.
        }

        public void ReportEnd(int code)
        {
            ExitCode = code;
            _ready.TrySetResult();
            _ended.TrySetResult();
            if (!_wasTold)
                Stop();
        }

        protected override void OnStart(string[] args) => WaitWithProgress(_ready.Task);

        protected override void OnStop()
        {
            AskToStop();
            WaitWithProgress(_ended.Task);
        }

        // Here Windows grants no more time.
        protected override void OnShutdown()
        {
            AskToStop();
            _ended.Task.Wait();
        }

        private void AskToStop()
        {
            _wasTold = true;
            _ = _stop.CancelAsync();
        }

        private void WaitWithProgress(Task task)
        {
            while (!task.Wait(ProgressInterval))
                RequestAdditionalTime(2 * ProgressInterval);
        }
    }

    private sealed class EventLogLines : StringWriter
    {
        public override void WriteLine(string? value) => EventLog.WriteEntry(Name, value, EventLogEntryType.Error);
    }
}
