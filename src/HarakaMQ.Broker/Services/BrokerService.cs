using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Services;

/// <summary>Runs a broker in a host. It starts before the other hosted services and stops after them, since they use it.</summary>
internal sealed class BrokerService(BrokerSettings settings, ILoggerFactory? loggerFactory)
    : BackgroundService, IHostedLifecycleService, IAsyncDisposable
{
    /// <summary>Null until it has started.</summary>
    public BrokerHost? Broker { get; private set; }

    public async Task StartingAsync(CancellationToken cancellationToken) =>
        Broker = await BrokerHost.StartAsync(settings, loggerFactory, cancellationToken).ConfigureAwait(false);

    public Task StartedAsync(CancellationToken cancellationToken) => Task.CompletedTask;

    public Task StoppingAsync(CancellationToken cancellationToken) => Task.CompletedTask;

    // Even when the host has run out of patience: the stop is bounded, and without it the folder stays locked.
    public Task StoppedAsync(CancellationToken cancellationToken) => DisposeAsync().AsTask();

    /// <summary>A host whose start fails disposes its services without stopping them.</summary>
    public async ValueTask DisposeAsync()
    {
        if (Broker is not null)
            await Broker.DisposeAsync().ConfigureAwait(false);

        // Dispose cancels this task, and a host that is not stopping would log that as the broker's failure.
        if (ExecuteTask is not null)
            await ExecuteTask.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Dispose();
    }

    protected override Task ExecuteAsync(CancellationToken stoppingToken) =>
        Broker?.Completion.WaitAsync(stoppingToken) ?? Task.CompletedTask;
}
