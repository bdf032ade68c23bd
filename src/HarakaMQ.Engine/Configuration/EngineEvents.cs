using HarakaMQ.Protocol;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Configuration;

/// <summary>The engine's log messages. Text that a client may have chosen is passed as <see cref="Printable"/>.</summary>
internal static partial class EngineEvents
{
    [LoggerMessage(LogLevel.Warning, "{Notice}")]
    public static partial void LogTailTruncated(this ILogger logger, string notice);

    [LoggerMessage(LogLevel.Warning, "The checkpoint '{Path}' is damaged. Recovering from an earlier point in the log.")]
    public static partial void LogCheckpointDamaged(this ILogger logger, string path);

    [LoggerMessage(
        LogLevel.Warning, "Publishes wait: the log has reached MaxDiskBytes ({Limit}). Subscribers go on, and free space as they do.")]
    public static partial void LogDiskLimit(this ILogger logger, long limit);

    [LoggerMessage(LogLevel.Warning, "Publishes wait: the disk that holds '{Directory}' is nearly full. Subscribers go on.")]
    public static partial void LogDiskFull(this ILogger logger, string directory);

    [LoggerMessage(
        LogLevel.Warning,
        "Publishes to the queue '{Queue}' wait: its {Count} messages ({Bytes} bytes) fill its share of the disk. Drain or delete it.")]
    public static partial void LogQueueFull(this ILogger logger, Printable queue, long count, long bytes);

    [LoggerMessage(
        LogLevel.Warning,
        "New retained values wait: {Count} of them ({Bytes} bytes) fill their share of the disk. Clear some with an empty body.")]
    public static partial void LogRetainedFull(this ILogger logger, long count, long bytes);

    [LoggerMessage(
        LogLevel.Warning, "Publishes wait: too few other voters have room on their disks, or under MaxDiskBytes. Subscribers go on.")]
    public static partial void LogOtherDisksFull(this ILogger logger);

    [LoggerMessage(LogLevel.Information, "There is room on disk again, and publishes go on.")]
    public static partial void LogDiskFreed(this ILogger logger);

    [LoggerMessage(LogLevel.Warning, "Removing the client '{Client}' and its {Queues} subscriptions: it has been silent for {Validity}.")]
    public static partial void LogClientForgotten(this ILogger logger, Printable client, int queues, TimeSpan validity);

    [LoggerMessage(LogLevel.Warning, "Refused {Count} command(s) of the client '{Client}': {Cause}")]
    public static partial void LogCommandsRefused(this ILogger logger, long count, Printable client, Printable cause);

    [LoggerMessage(LogLevel.Warning, "Turned away {Count} call(s), the last of '{Caller}': {Cause}.")]
    public static partial void LogKeyRejected(this ILogger logger, long count, Printable caller, Printable cause);

    [LoggerMessage(LogLevel.Warning, "Ended {Count} connection(s) of '{Caller}': {Cause}.")]
    public static partial void LogConnectionsEnded(this ILogger logger, long count, Printable caller, Printable cause);

    [LoggerMessage(LogLevel.Warning, "The client '{Client}' waits: {Cause}.")]
    public static partial void LogClientBlocked(this ILogger logger, Printable client, Printable cause);

    [LoggerMessage(LogLevel.Warning, "Dropped {Count} message(s) of the queue '{Queue}': {Cause}.")]
    public static partial void LogMessagesDropped(this ILogger logger, long count, Printable queue, Printable cause);

    [LoggerMessage(LogLevel.Warning, "Deleted {Count} message(s) of the queue '{Queue}': {Cause}.")]
    public static partial void LogMessagesDeleted(this ILogger logger, long count, Printable queue, Printable cause);

    [LoggerMessage(LogLevel.Warning, "Parked {Count} message(s) of the queue '{Queue}': {Cause}")]
    public static partial void LogMessagesParked(this ILogger logger, long count, Printable queue, Printable cause);

    [LoggerMessage(LogLevel.Information, "No queue took {Count} message(s) to '{Topic}'.")]
    public static partial void LogMessagesUnrouted(this ILogger logger, long count, Printable topic);

    [LoggerMessage(
        LogLevel.Warning,
        "The queue '{Queue}' lost {Count} binding(s), such as '{Key}', that its key no longer covers. It keeps its messages.")]
    public static partial void LogBindingsRemoved(this ILogger logger, Printable queue, long count, Printable key);

    [LoggerMessage(LogLevel.Information, "{Count} more of the kind {Kind} were counted and not logged.")]
    public static partial void LogIncidentsOmitted(this ILogger logger, long count, string kind);

    [LoggerMessage(LogLevel.Information, "The format version is now {Version}. Older releases can no longer use this data.")]
    public static partial void LogVersionRaised(this ILogger logger, int version);
}
