using System.Diagnostics.CodeAnalysis;
using System.Net;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Consensus.Engine;
using HarakaMQ.Broker.Hosting;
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
    private static readonly TimeSpan HandOverLimit = TimeSpan.FromSeconds(2);

    private readonly TaskCompletionSource _stopRequested = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource _handedOver = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly NameResolver _names = new(opensSockets: false);
    private readonly Stack<IDisposable> _owned = new();
    private readonly ILogger _logger;
    private readonly BrokerOptions _options;
    private readonly EndpointDriver _driver;
    private BrokerCore _core;
    private Exception? _failure;

    private BrokerHost(BrokerSettings settings, ILogger logger, Func<BrokerOptions, BrokerOptions> adjust)
    {
        _logger = logger;
        _options = adjust(SettingsCheck.ToOptions(settings));
        if (settings.SecretFile is { } secret && SecretFile.IsOpenToOthers(secret))
            logger.LogSecretOpenToOthers(secret);
        if (settings is { SecretFile: not null, AllowAnonymous: true })
            logger.LogAnonymousIgnored();
        IPEndPoint[] addresses = ListenSockets.Parse(settings, _options);
        string directory = _options.Directory;
        UdpSocket[] sockets = ListenSockets.Bind(addresses);
        Array.ForEach(sockets, _owned.Push);
        EndPoint = sockets[0].LocalEndPoint;
        try
        {
            PhysicalFileSystem.Instance.CreateDirectory(directory);
            _owned.Push(PhysicalFileSystem.Instance.TryLock(directory) ?? throw new BrokerException(
                $"The data folder '{directory}' is locked: another process is using it. "
                + "Stop that one, or set DataDirectory to another folder."));
            _core = Build();
        }
        catch (Exception error)
        {
            Release();
            if (error is IOException or UnauthorizedAccessException)
                throw new BrokerException(DescribeFolderError(directory, error), error);
            throw;
        }

        _names.Driver = _driver = new EndpointDriver("HarakaMQ broker", _core, Pumped, Fail);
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
    /// A member that is removed from its cluster stops without failing.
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
        return Task.Run(() => new BrokerHost(settings, logger, options => options), cancellationToken);
    }

    /// <summary>
    /// Stops the broker and takes a checkpoint. A member of a cluster first hands its clients and its role over. Clients keep what is
    /// unconfirmed, and send it to the next broker that they reach.
    /// </summary>
    public async ValueTask DisposeAsync()
    {
        _stopRequested.TrySetResult();
        await Completion.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    /// <summary>With sizes that no setting reaches, so that a short test takes every path.</summary>
    internal static Task<BrokerHost> StartAsync(BrokerSettings settings, Func<BrokerOptions, BrokerOptions> adjust) =>
        Task.Run(() => new BrokerHost(settings, NullLogger.Instance, adjust));

    private static string DescribeFolderError(string directory, Exception error) =>
        error.GetBaseException() is StorageDamagedException ? error.Message : $"Cannot use the data folder '{directory}': {error.Message}";

    private BrokerCore Build()
    {
        var services = new ClusterServices(_names, () => SystemServices.Date() - SystemServices.Now.Microseconds, StartEngine);
        BrokerOptions options = _options with { Address = EndPoint.ToString(), StartDate = SystemServices.Date() };
        (IDisposable container, BrokerCore core) = CompositionRoot.Build(options, services, _logger);
        _owned.Push(container);
        return core;
    }

    // DotNext is loaded only when this is first called, which a standalone broker never does.
    [SuppressMessage("Performance", "CA1859", Justification = "Naming the engine's type here would load it.")]
    private IRaftEngine StartEngine(Electorate electorate) =>
        new DotNextEngine(electorate, new EngineGate(_driver, electorate.Log), _logger);

    private void Pumped(EndpointDriver driver)
    {
        if (_stopRequested.Task.IsCompleted)
        {
            if (_core.HasHandedOver)
                _handedOver.TrySetResult();
        }
        else if (_core.Cluster.WantsRestart)
        {
            driver.TryReplace(() =>
            {
                _owned.Pop().Dispose();
                return _core = Build();
            });
        }
    }

    private void Fail(Exception error)
    {
        _failure = error;
        _stopRequested.TrySetResult();
        _handedOver.TrySetResult();
    }

    private async Task StopWhenAskedAsync()
    {
        await _stopRequested.Task.ConfigureAwait(false);
        lock (_driver.Gate)
        {
            if (!_driver.IsStopped)
                _core.Cluster.Leave();
            _driver.Pump();
        }

        await _handedOver.Task.WaitAsync(HandOverLimit).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        try
        {
            _driver.Dispose();
            if (_failure is null && !_core.Cluster.WantsRestart)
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

        if (_failure is BrokerException { IsPlanned: true })
        {
            _logger.LogClusterTrouble(_failure.Message);
        }
        else if (_failure is not null)
        {
            BrokerException stopped = _failure as BrokerException
                ?? new BrokerException($"The broker stopped rather than confirm what it may not have stored. {_failure.Message}", _failure);
            _logger.LogStopped(stopped.Message);
            throw stopped;
        }
    }

    private void Release()
    {
        while (_owned.TryPop(out IDisposable? owned))
            owned.Dispose();
    }
}
