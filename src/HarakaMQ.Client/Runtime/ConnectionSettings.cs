using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Security;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Client.Runtime;

/// <summary>The checked settings of one connection. Each is described on <see cref="ConnectionFactory"/>.</summary>
internal sealed record ConnectionSettings
{
    /// <summary>The most that any timeout or interval may be.</summary>
    public static readonly TimeSpan LongestWait = TimeSpan.FromDays(2);

    public required HostAndPort[] Brokers { get; init; }

    public required Uri? WebSocketUri { get; init; }

    public required string? ClientId { get; init; }

    public required string? ClientProvidedName { get; init; }

    public Dictionary<string, object?> ClientProperties { get; init; } = [];

    public required AccessKey? Key { get; init; }

    public required string? DataDirectory { get; init; }

    public required bool InMemoryOutbox { get; init; }

    public required int MaxMessageBytes { get; init; }

    public required long MaxOutboxBytes { get; init; }

    public required OutboxFullMode WhenOutboxFull { get; init; }

    public required RefusedMode WhenRefused { get; init; }

    public required bool RepairOutbox { get; init; }

    public required TimeSpan KeepAlive { get; init; }

    public required TimeSpan ContinuationTimeout { get; init; }

    public required TimeSpan CloseTimeout { get; init; }

    public required LastWill? Will { get; init; }

    public required int HandlerAttempts { get; init; }

    public required TimeSpan HandlerRetryDelay { get; init; }

    public required ushort ConsumerDispatchConcurrency { get; init; }

    public required ILoggerFactory? LoggerFactory { get; init; }

    /// <summary>Holds the outbox, unless that is in memory.</summary>
    public IFileSystem Disk { get; init; } = PhysicalFileSystem.Instance;

    /// <summary>Cancelled when the app's host begins to stop.</summary>
    public CancellationToken HostStopping { get; init; }

    /// <summary>How long closing waits for event handlers.</summary>
    public TimeSpan EventGrace => CloseTimeout / 16;

    /// <summary>How long a close with this timeout waits for message handlers. A short or endless one is for confirms only.</summary>
    public TimeSpan HandlerGraceOf(TimeSpan timeout) => (timeout > CloseTimeout && timeout <= LongestWait ? timeout : CloseTimeout) / 2;

    /// <summary>What is wrong with the value, or null.</summary>
    public static string? CheckContinuationTimeout(TimeSpan timeout) =>
        timeout != Timeout.InfiniteTimeSpan && (timeout <= TimeSpan.Zero || timeout > LongestWait)
            ? $"ContinuationTimeout is {timeout} and must be infinite, or positive and at most two days."
            : null;
}
