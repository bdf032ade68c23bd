using HarakaMQ.Client.Api;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Client;

/// <summary>The settings of a client, and the way to start one. Changing them later does not affect a connection.</summary>
public sealed partial class ConnectionFactory : IConnectionFactory
{
    private const int MaxWillBytes = 64 * 1024;
    private static readonly TimeSpan LongestWait = ConnectionSettings.LongestWait;

    /// <summary>The broker's name or IP address. The default is the host of <see cref="WebSocketUri"/>, or else localhost.</summary>
    public string HostName
    {
        get => field ?? (WebSocketUri is { IsAbsoluteUri: true, IdnHost: not "" and var host } ? host : "localhost");
        set;
    }

    /// <summary>The broker's UDP port.</summary>
    public int Port { get; set; } = Limits.DefaultPort;

    /// <summary>
    /// The same broker's WebSocket listener, as in <c>wss://broker.example/haraka</c>. The client takes it while UDP is silent, through
    /// the system's HTTP proxy, with the same guarantees and encryption.
    /// </summary>
    public Uri? WebSocketUri { get; set; }

    /// <summary>
    /// This client's lasting name, which makes its subscriptions durable. Of two live clients with one id, the older is stopped.
    /// </summary>
    public string? ClientId { get; set; }

    /// <summary>
    /// The line that <c>haraka key issue</c> printed. With one, the client sends nothing unencrypted, and may do what the key allows.
    /// </summary>
    public string? AccessKey { get; set; }

    /// <summary>The outbox's folder, for one process at a time. The default is a per-user folder for this app, broker and client.</summary>
    public string? DataDirectory { get; set; }

    /// <summary>Keeps the outbox in memory, so that nothing is written and unconfirmed messages end with the process.</summary>
    public bool InMemoryOutbox { get; set; }

    /// <summary>The largest body that a publish takes. The default is 16 MiB, which is also the most.</summary>
    public int MaxMessageBytes { get; set; } = Limits.MaxMessageBytes;

    /// <summary>How many bytes of unconfirmed messages the outbox holds. The default is 1 GiB.</summary>
    public long MaxOutboxBytes { get; set; } = 1L << 30;

    /// <summary>What a publish does when the outbox is full.</summary>
    public OutboxFullMode WhenOutboxFull { get; set; }

    /// <summary>What becomes of saved messages that a broker refuses. An outbox in memory keeps none.</summary>
    public RefusedMode WhenRefused { get; set; }

    /// <summary>
    /// Salvages a damaged outbox at opening, as <c>haraka repair</c> would, where opening would otherwise throw. A warning says what was
    /// lost, and the original files are kept.
    /// </summary>
    public bool RepairOutbox { get; set; }

    /// <summary>
    /// How often a client with consumers, exclusive queues or a will shows that it is there, which also keeps a NAT open. After three
    /// times this, the broker takes it as away. Zero sends nothing unasked. The default is 20 seconds.
    /// </summary>
    public TimeSpan KeepAlive { get; set; } = TimeSpan.FromSeconds(20);

    /// <summary>How long a call that needs an answer bears a silent broker. May be infinite. The default is 20 seconds.</summary>
    public TimeSpan ContinuationTimeout { get; set; } = TimeSpan.FromSeconds(20);

    /// <summary>How long closing waits for confirms, after up to half as long for running handlers. The default is 3 seconds.</summary>
    public TimeSpan CloseTimeout { get; set; } = TimeSpan.FromSeconds(3);

    /// <summary>
    /// A message for the broker to publish if this client goes silent for three keep-alives, or starts again, without having closed.
    /// </summary>
    public LastWill? Will { get; set; }

    /// <summary>
    /// How often a subscription's handler is given a message that it throws on. The message is then parked. The default is 5.
    /// </summary>
    public int HandlerAttempts { get; set; } = 5;

    /// <summary>
    /// The wait before the second of <see cref="HandlerAttempts"/>, which doubles each time. The default is half a second.
    /// </summary>
    public TimeSpan HandlerRetryDelay { get; set; } = TimeSpan.FromMilliseconds(500);

    /// <summary>Where the connection's events are logged, under the category <c>HarakaMQ.Client</c>. Messages are never logged.</summary>
    public ILoggerFactory? LoggerFactory { get; set; }

    /// <inheritdoc/>
    public Task<IConnection> CreateConnectionAsync(CancellationToken cancellationToken = default) =>
        CreateConnectionAsync(ClientProvidedName, cancellationToken);

    /// <inheritdoc/>
    public Task<IConnection> CreateConnectionAsync(string? clientProvidedName, CancellationToken cancellationToken = default) =>
        CreateConnectionAsync([HostName], clientProvidedName, cancellationToken);

    /// <inheritdoc/>
    public Task<IConnection> CreateConnectionAsync(
        IEnumerable<string> hostnames, string? clientProvidedName, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(hostnames);
        ConnectionSettings settings = ToSettings(hostnames, clientProvidedName);
        return Task.Run<IConnection>(() => Connection.Open(settings), cancellationToken);
    }

    /// <inheritdoc cref="ConnectionSettings.HostStopping"/>
    internal CancellationToken HostStopping { get; set; }

    /// <summary>Checks the settings and copies them, so that later changes do not affect the connection.</summary>
    internal ConnectionSettings ToSettings(IEnumerable<string> hostnames, string? clientProvidedName = null)
    {
        Check();
        RefuseUnsupported();
        return new ConnectionSettings
        {
            Key = AccessKey is null ? null : UdpTransport.Security.AccessKey.Parse(AccessKey),
            Brokers = BrokerAddresses.Parse(hostnames, EffectivePort),
            WebSocketUri = WebSocketUri,
            ClientProvidedName = clientProvidedName ?? ClientProvidedName,
            ClientProperties = ClientProperties?.ToDictionary() ?? [],
            ClientId = ClientId,
            DataDirectory = DataDirectory is null ? null : HomePath.Resolve(DataDirectory),
            InMemoryOutbox = InMemoryOutbox,
            MaxMessageBytes = MaxMessageBytes,
            MaxOutboxBytes = MaxOutboxBytes,
            WhenOutboxFull = WhenOutboxFull,
            WhenRefused = InMemoryOutbox ? RefusedMode.Discard : WhenRefused,
            RepairOutbox = RepairOutbox,
            KeepAlive = KeepAlive,
            ContinuationTimeout = ContinuationTimeout,
            CloseTimeout = CloseTimeout,
            Will = Will,
            HandlerAttempts = HandlerAttempts,
            HandlerRetryDelay = HandlerRetryDelay,
            ConsumerDispatchConcurrency = ConsumerDispatchConcurrency,
            LoggerFactory = LoggerFactory,
            HostStopping = HostStopping,
        };
    }

    private void Check()
    {
        string? problem =
            ClientId is not null && Names.CheckClientId(ClientId) is { } badId ? $"ClientId cannot be used: {badId}"
            : EffectivePort is < 1 or > ushort.MaxValue ? $"Port is {Port} and must be from 1 to 65535."
            : WebSocketUri is not null && TunnelDialer.Check(WebSocketUri) is { } badUri ? $"WebSocketUri {badUri}"
            : DataDirectory is not null && string.IsNullOrWhiteSpace(DataDirectory)
                ? "DataDirectory is empty. Name a folder, or leave it null."
            : DataDirectory is not null && InMemoryOutbox ? "DataDirectory and InMemoryOutbox are both set. Choose one."
            : MaxMessageBytes is < 1 or > Limits.MaxMessageBytes ? $"MaxMessageBytes is {MaxMessageBytes} and must be from 1 to 16 MiB."
            : MaxOutboxBytes < 1 ? $"MaxOutboxBytes is {MaxOutboxBytes} and must be positive."
            : KeepAlive != TimeSpan.Zero && (KeepAlive < TimeSpan.FromSeconds(1) || KeepAlive > LongestWait)
                ? $"KeepAlive is {KeepAlive} and must be zero, or from a second to two days."
            : CloseTimeout < TimeSpan.Zero || CloseTimeout > LongestWait
                ? $"CloseTimeout is {CloseTimeout} and must be from zero to two days."
            : !Enum.IsDefined(WhenOutboxFull) ? $"WhenOutboxFull is {WhenOutboxFull} and must be Wait, Throw or DropOldest."
            : !Enum.IsDefined(WhenRefused) ? $"WhenRefused is {WhenRefused} and must be Keep, Resend or Discard."
            : HandlerAttempts < 1 ? $"HandlerAttempts is {HandlerAttempts} and must be at least 1."
            : HandlerRetryDelay < TimeSpan.FromMilliseconds(1) || HandlerRetryDelay > LongestWait
                ? $"HandlerRetryDelay is {HandlerRetryDelay} and must be from a millisecond to two days."
            : Will is { Options: { ValidFor: not null } or { AtMostOnce: true } } ? "Will cannot be used with ValidFor or AtMostOnce."
            : Will is not null && Names.CheckTopic(Will.Options.ToEnvelope(Will.Topic).RoutingKey) is { } badTopic
                ? $"Will cannot be used: {badTopic}"
            : Will?.Body.Length > MaxWillBytes ? $"Will has a body of {Will.Body.Length} bytes and the limit is 64 KiB."
            : ConnectionSettings.CheckContinuationTimeout(ContinuationTimeout);
        if (problem is not null)
            throw new ArgumentException(problem);
    }
}
