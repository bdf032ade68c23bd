using System.Net;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Broker;

/// <summary>A running broker, in this process. Dispose it to stop it.</summary>
/// <example><code>await using var broker = await BrokerHost.StartAsync(new BrokerSettings { DataDirectory = "data" });</code></example>
public sealed class BrokerHost : IAsyncDisposable
{
    private const long MinDiskBytes = 64 * 1024;

    private readonly TaskCompletionSource _stopRequested = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly Stack<IDisposable> _owned = new();
    private readonly ILogger _logger;
    private readonly BrokerCore _core;
    private readonly EndpointDriver _driver;
    private Exception? _failure;

    private BrokerHost(BrokerSettings settings, ILogger logger)
    {
        _logger = logger;
        Check(settings);
        IPEndPoint[] addresses = ListenSockets.Parse(settings);
        string directory = Path.GetFullPath(settings.DataDirectory);
        UdpSocket[] sockets = ListenSockets.Bind(addresses);
        Array.ForEach(sockets, _owned.Push);
        EndPoint = sockets[0].LocalEndPoint;
        try
        {
            PhysicalFileSystem.Instance.CreateDirectory(directory);
            _owned.Push(PhysicalFileSystem.Instance.TryLock(directory) ?? throw new BrokerException(
                $"The data folder '{directory}' is locked: another process is using it. "
                + "Stop that one, or set DataDirectory to another folder."));
            (IDisposable container, _core) = CompositionRoot.Build(ToOptions(settings, directory), logger);
            _owned.Push(container);
        }
        catch (Exception error)
        {
            Release();
            if (error is IOException or UnauthorizedAccessException)
                throw new BrokerException(DescribeFolderError(directory, error), error);
            throw;
        }

        _driver = new EndpointDriver("HarakaMQ broker", _core, pumped: _ => { }, Fail);
        lock (_driver.Gate)
        {
            Array.ForEach(sockets, _driver.Add);
            _driver.Pump();
        }

        Completion = StopWhenAskedAsync();
    }

    /// <summary>The address that the broker listens on, with the port that it got if it asked for port 0.</summary>
    public IPEndPoint EndPoint { get; }

    /// <summary>
    /// Ends when the broker has stopped. Fails with a <see cref="BrokerException"/> if it stopped by itself, as when its disk fails.
    /// </summary>
    public Task Completion { get; }

    /// <summary>Recovers the data folder and starts to listen.</summary>
    /// <exception cref="BrokerSettingsException">A setting has a bad value.</exception>
    /// <exception cref="BrokerException">The port is in use, or the folder is locked, unwritable or damaged.</exception>
    public static Task<BrokerHost> StartAsync(
        BrokerSettings settings, ILoggerFactory? loggerFactory = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(settings);
        ILogger logger = loggerFactory?.CreateLogger("HarakaMQ.Broker") ?? NullLogger.Instance;
        return Task.Run(() => new BrokerHost(settings, logger), cancellationToken);
    }

    /// <summary>Stops the broker and takes a checkpoint. Clients keep what is unconfirmed and send it when a broker is back.</summary>
    public async ValueTask DisposeAsync()
    {
        _stopRequested.TrySetResult();
        await Completion.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    private static void Check(BrokerSettings settings)
    {
        string? problem =
            Names.CheckClientId(settings.Name) is not null ? $"Name must be 1 to {Limits.MaxNameBytes} bytes of printable text"
            : string.IsNullOrWhiteSpace(settings.DataDirectory) || settings.DataDirectory.Contains('\0')
                ? "DataDirectory must name a folder"
            : settings.MaxDiskBytes < MinDiskBytes ? $"MaxDiskBytes is {settings.MaxDiskBytes} and must be at least {MinDiskBytes}"
            : settings.ClientValidity < TimeSpan.FromSeconds(1)
                ? $"ClientValidity is {settings.ClientValidity} and must be at least a second"
            : null;
        if (problem is not null)
            throw new BrokerSettingsException($"The setting {problem}.");
    }

    private static string DescribeFolderError(string directory, Exception error) =>
        error.GetBaseException() is StorageDamagedException ? error.Message : $"Cannot use the data folder '{directory}': {error.Message}";

    private BrokerOptions ToOptions(BrokerSettings settings, string directory) => new(directory)
    {
        Name = settings.Name,
        Address = EndPoint.ToString(),
        MaxDiskBytes = settings.MaxDiskBytes,
        ClientValidity = settings.ClientValidity,
        StartDate = Math.Max(1, (DateTime.UtcNow - DateTime.UnixEpoch).Ticks / TimeSpan.TicksPerMicrosecond),
    };

    private void Fail(Exception error)
    {
        _failure = error;
        _stopRequested.TrySetResult();
    }

    private async Task StopWhenAskedAsync()
    {
        await _stopRequested.Task.ConfigureAwait(false);
        try
        {
            _driver.Dispose();
            if (_failure is null)
                _core.Shutdown();
        }
        catch (Exception error)
        {
            _failure ??= error;
        }
        finally
        {
            Release();
        }

        if (_failure is not null)
        {
            string reason = $"The broker stopped rather than confirm what it may not have stored. {_failure.Message}";
            _logger.LogStopped(reason);
            throw new BrokerException(reason, _failure);
        }
    }

    private void Release()
    {
        while (_owned.TryPop(out IDisposable? owned))
            owned.Dispose();
    }
}
