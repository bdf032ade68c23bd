using System.Net;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Hosting.Discovery;
using HarakaMQ.Broker.Hosting.Http;
using HarakaMQ.Broker.Hosting.Listeners;
using HarakaMQ.Broker.Hosting.Ports;
using HarakaMQ.Broker.Hosting.Running;
using HarakaMQ.Broker.Management;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport.Discovery;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Broker;

/// <summary>A running broker, in this process. Dispose it to stop it.</summary>
/// <example><code>await using var broker = await BrokerHost.StartAsync(new BrokerSettings { DataDirectory = "data" });</code></example>
public sealed class BrokerHost : IAsyncDisposable
{
    private static readonly TimeSpan DiskCheckInterval = TimeSpan.FromSeconds(5);

    private readonly TaskCompletionSource _stopRequested = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly ILogger _logger;
    private readonly IPEndPoint[] _addresses;
    private readonly DataFolder _folder;
    private readonly HttpPort? _http;
    private readonly StreamListeners? _listeners;

    private BrokerHost(BrokerSettings settings, ILogger logger, Func<BrokerOptions, BrokerOptions> adjust)
    {
        _logger = logger;
        BrokerOptions options = adjust(SettingsCheck.ToOptions(settings));
        if (settings.SecretFile is { } secret && SecretFile.IsOpenToOthers(HomePath.Resolve(secret)))
            logger.LogSecretOpenToOthers(secret);
        if (settings is { SecretFile: not null, AllowAnonymous: true })
            logger.LogAnonymousIgnored();

        IPEndPoint? http = HttpPort.Parse(settings.Http ?? settings.DefaultHttp, options);
        UdpSocket[] sockets = ListenSockets.Bind(ListenSockets.Parse(settings, options));
        _addresses = [.. sockets.Select(socket => socket.LocalEndPoint)];
        try
        {
            _listeners = StreamListeners.Bind(settings, logger);
            _http = http is null ? null : new HttpPort(http, isRequired: settings.Http is not null, logger);
            _folder = new DataFolder(options with { Address = EndPoint.ToString() }, logger);
            Instance = Begin(_folder.Options, sockets);
        }
        catch (Exception error)
        {
            _folder?.Dispose();
            _http?.Dispose();
            _listeners?.Dispose();
            Array.ForEach(sockets, socket => socket.Dispose());
            if (error is IOException or UnauthorizedAccessException)
                throw new BrokerException(DescribeFolderError(options.Directory, error), error);
            throw;
        }

        Completion = RunMonitoredAsync(options, settings.Advertise);
    }

    /// <summary>The address that the broker listens on, with the port that it got if it asked for port 0.</summary>
    public IPEndPoint EndPoint => _addresses[0];

    /// <summary>The address of the dashboard, with the port that it got if it asked for port 0. Null if there is none.</summary>
    public IPEndPoint? HttpEndPoint => _http?.EndPoint;

    /// <summary>The same for <see cref="BrokerSettings.Mqtt"/>.</summary>
    public IPEndPoint? MqttEndPoint => _listeners?.EndPointOf(ListenerKind.Mqtt);

    /// <summary>The same for <see cref="BrokerSettings.MqttTls"/>.</summary>
    public IPEndPoint? MqttTlsEndPoint => _listeners?.EndPointOf(ListenerKind.MqttTls);

    /// <summary>The same for <see cref="BrokerSettings.Amqp"/>.</summary>
    public IPEndPoint? AmqpEndPoint => _listeners?.EndPointOf(ListenerKind.Amqp);

    /// <summary>The same for <see cref="BrokerSettings.AmqpTls"/>.</summary>
    public IPEndPoint? AmqpTlsEndPoint => _listeners?.EndPointOf(ListenerKind.AmqpTls);

    /// <summary>The same for <see cref="BrokerSettings.WebSocket"/>.</summary>
    public IPEndPoint? WebSocketEndPoint => _listeners?.EndPointOf(ListenerKind.WebSocket);

    /// <summary>The same for <see cref="BrokerSettings.WebSocketTls"/>.</summary>
    public IPEndPoint? WebSocketTlsEndPoint => _listeners?.EndPointOf(ListenerKind.WebSocketTls);

    /// <summary>
    /// Ends when the broker has stopped. Fails with a <see cref="BrokerException"/> if it stopped by itself, as when its disk fails.
    /// A member that is removed from its cluster stops without failing.
    /// </summary>
    public Task Completion { get; }

    internal BrokerInstance Instance { get; private set; }

    /// <summary>Recovers the data folder and starts to listen.</summary>
    /// <exception cref="BrokerSettingsException">A setting has a bad value.</exception>
    /// <exception cref="BrokerException">A port is in use, or the folder is locked, unwritable or damaged.</exception>
    public static Task<BrokerHost> StartAsync(
        BrokerSettings settings, ILoggerFactory? loggerFactory = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(settings);
        ILogger logger = loggerFactory?.CreateLogger("HarakaMQ.Broker") ?? NullLogger.Instance;
        return Task.Run(() => new BrokerHost(settings, logger, options => options), cancellationToken);
    }

    /// <summary>
    /// Starts a broker for tests. It keeps everything in memory, touches no folder, and listens on a free port of 127.0.0.1: see
    /// <see cref="EndPoint"/>. In all else it is the real one.
    /// </summary>
    public static Task<BrokerHost> StartInMemoryAsync(ILoggerFactory? loggerFactory = null, CancellationToken cancellationToken = default)
    {
        var settings = new BrokerSettings { Listen = "127.0.0.1:0" };
        ILogger logger = loggerFactory?.CreateLogger("HarakaMQ.Broker") ?? NullLogger.Instance;
        return Task.Run(
            () => new BrokerHost(settings, logger, options => options with { Files = new MemoryFileSystem() }), cancellationToken);
    }

    /// <summary>Keeps a history of the topics that match, as <c>haraka history keep</c> does. It outlasts restarts.</summary>
    /// <param name="filter">A topic in which <c>*</c> matches one word and <c>#</c> any number.</param>
    /// <param name="keepFor">How long a message stays.</param>
    /// <param name="maxBytes">At least 1,024. The default is a quarter of the broker's disk.</param>
    /// <param name="cancellationToken">Ends the wait. The history may still begin.</param>
    /// <exception cref="ArgumentException">The filter or a limit is bad.</exception>
    /// <exception cref="BrokerException">The broker refused, or has stopped.</exception>
    public async Task KeepHistoryAsync(
        string filter, TimeSpan keepFor, long? maxBytes = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(filter);
        ArgumentOutOfRangeException.ThrowIfLessThan(keepFor, TimeSpan.FromMilliseconds(1));
        ArgumentOutOfRangeException.ThrowIfGreaterThan(keepFor, TimeSpan.FromMilliseconds(Limits.MaxTimeToLiveMs));
        ArgumentOutOfRangeException.ThrowIfLessThan(maxBytes ?? long.MaxValue, QueueLimits.LeastBytes, nameof(maxBytes));
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Nothing changed: {problem}");

        var limits = new QueueLimits(maxBytes, KeepMs: (long)keepFor.TotalMilliseconds);
        var command = new AdminCommand(AdminVerb.KeepHistory, filter) { Limits = limits };
        AdminReply? reply = await Instance.OperateAsync(command, cancellationToken).ConfigureAwait(false);
        if (reply is not { IsRefusal: false })
            throw new BrokerException(reply?.Text ?? "The broker stopped before the history was kept.");
    }

    /// <summary>
    /// Stops the broker and takes a checkpoint. A member of a cluster first hands its clients and its role over. Clients keep what is
    /// unconfirmed, and send it to the next broker that they connect to.
    /// </summary>
    public async ValueTask DisposeAsync()
    {
        _stopRequested.TrySetResult();
        await Completion.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    /// <summary>For tests, which shrink sizes that have no setting, so that a short run takes every path.</summary>
    internal static Task<BrokerHost> StartAsync(BrokerSettings settings, Func<BrokerOptions, BrokerOptions> adjust) =>
        Task.Run(() => new BrokerHost(settings, NullLogger.Instance, adjust));

    private static string DescribeFolderError(string directory, Exception error) =>
        error.GetBaseException() is StorageDamagedException ? error.Message : $"Cannot use the data folder '{directory}': {error.Message}";

    private BrokerInstance Begin(BrokerOptions options, UdpSocket[] sockets)
    {
        while (true)
        {
            try
            {
                var instance = new BrokerInstance(options, sockets, _logger);
                _folder.KeepBallast();
                return instance;
            }
            catch (IOException error)
            {
                if (!_folder.TryRemedy(error))
                    throw;
            }
        }
    }

    private async Task RunMonitoredAsync(BrokerOptions options, bool advertises)
    {
        var reader = new StateReader(look => Instance.TryLook(look));
        using var meter = new BrokerMeter(reader, options.Name);
        Task serving = _http?.ServeAsync(reader, options) ?? Task.CompletedTask;
        Task listening = _listeners?.ServeAsync(() => Instance) ?? Task.CompletedTask;
        Task running = RunAsync();
        Task advertising = advertises ? AdvertiseAsync(options.Name, running) : Task.CompletedTask;
        try
        {
            await running.ConfigureAwait(false);
        }
        finally
        {
            _http?.Dispose();
            _listeners?.Dispose();
            await Task.WhenAll(serving, listening, advertising).ConfigureAwait(false);
        }
    }

    private Task AdvertiseAsync(string name, Task running) => Advertiser.RunAsync(
        name, [(ServiceTypes.Native, EndPoint), (ServiceTypes.Mqtt, MqttEndPoint), (ServiceTypes.MqttTls, MqttTlsEndPoint)],
        running, _logger);

    private async Task RunAsync()
    {
        Exception? failure;
        using (_folder)
        {
            do
            {
                while (!await EndsWithinAsync(Task.WhenAny(_stopRequested.Task, Instance.Failed), DiskCheckInterval).ConfigureAwait(false))
                    _folder.KeepBallast();
                if (await Instance.StopAsync().ConfigureAwait(false) is not { } cause)
                    return;
                failure = await RecoverAsync(cause).ConfigureAwait(false);
            }
            while (failure is null);
        }

        // A full disk gets this far only at a stop that was asked for, and then costs only the checkpoint.
        if (failure is BrokerException { IsPlanned: true })
        {
            _logger.LogClusterTrouble(failure.Message);
        }
        else if (!DataFolder.IsFull(failure))
        {
            BrokerException stopped = failure as BrokerException
                ?? new BrokerException($"The broker stopped rather than confirm what it may not have stored. {failure.Message}", failure);
            _logger.LogStopped(stopped.Message);
            throw stopped;
        }
    }

    /// <summary>Starts a new instance if the failure allows one, however long that takes. Otherwise returns what prevents it.</summary>
    private async Task<Exception?> RecoverAsync(Exception failure)
    {
        if (DataFolder.IsFull(failure))
            _logger.LogNoRoomAtAll(_folder.Options.Directory);
        while (!_stopRequested.Task.IsCompleted)
        {
            UdpSocket[] sockets = [];
            try
            {
                if (!_folder.TryRemedy(failure))
                {
                    // Only a full disk can mend by itself, so only that is worth waiting for.
                    if (!DataFolder.IsFull(failure) || await EndsWithinAsync(_stopRequested.Task, DiskCheckInterval).ConfigureAwait(false))
                        break;
                }

                Instance = Begin(_folder.Options with { IsResumed = true }, sockets = ListenSockets.Bind(_addresses));
                return null;
            }
            catch (Exception error)
            {
                Array.ForEach(sockets, socket => socket.Dispose());
                failure = error;
                if (!DataFolder.IsFull(error))
                    break;
            }
        }

        return failure;
    }

    private static async Task<bool> EndsWithinAsync(Task task, TimeSpan time)
    {
        await task.WaitAsync(time).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        return task.IsCompleted;
    }
}
