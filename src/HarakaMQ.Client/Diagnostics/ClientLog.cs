using HarakaMQ.Client.Events;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Client.Diagnostics;

/// <summary>
/// Everything that a connection logs. Most of it arises under the gate, where a slow or throwing logger would stop the protocol, so
/// entries wait in a queue. It is not the events' queue, because a handler that hangs must not silence the log.
/// </summary>
internal sealed partial class ClientLog
{
    private readonly ILogger _logger;
    private readonly string _brokers;
    private readonly EventPump _entries;

    public ClientLog(ILoggerFactory loggers, string brokers)
    {
        _logger = loggers.CreateLogger(Telemetry.Name);
        _brokers = brokers;
        _entries = new EventPump(count => Write(() => LogDropped(count)));
    }

    public void Online() => Write(() => LogOnline(_brokers));

    public void Offline() => Write(() => LogOffline(_brokers));

    public void Blocked(string reason) => Write(() => LogBlocked(reason));

    public void Unblocked() => Write(LogUnblocked);

    public void Warning(WarningKind kind, string text) => Write(() => LogWarning(kind, text));

    public void CallbackFailed(Exception error, string context) => Write(() => LogCallbackFailed(error, context));

    public void ChannelFailed(int channel, ShutdownEventArgs reason) =>
        Write(() => LogChannelFailed(channel, reason.ReplyCode, reason.ReplyText));

    /// <summary>Logs the last entry, and gives the logger a moment to catch up.</summary>
    public Task EndAsync(ShutdownEventArgs reason, long unconfirmed, TimeSpan grace)
    {
        if (reason.Initiator != ShutdownInitiator.Application)
            Write(() => LogFailed(reason.Exception, reason.ReplyCode, reason.ReplyText));
        else if (unconfirmed > 0)
            Write(() => LogClosedUnconfirmed(unconfirmed));
        else
            Write(LogClosed);
        return _entries.DrainAsync(grace);
    }

    private void Write(Action entry) => _entries.Raise(
        this, () => (_, _) => BlockingHandler.Run(entry), AsyncEventArgs.Empty, failed: static _ => { });

    [LoggerMessage(1, LogLevel.Information, "Online with {Brokers}.", EventName = "Online")]
    private partial void LogOnline(string brokers);

    [LoggerMessage(2, LogLevel.Warning, "No broker answers at {Brokers}. Publishes wait in the outbox.", EventName = "Offline")]
    private partial void LogOffline(string brokers);

    [LoggerMessage(3, LogLevel.Warning, "Publishes wait in the outbox. {Reason}", EventName = "Blocked")]
    private partial void LogBlocked(Printable reason);

    [LoggerMessage(4, LogLevel.Information, "The broker takes publishes again.", EventName = "Unblocked")]
    private partial void LogUnblocked();

    [LoggerMessage(5, LogLevel.Warning, "{Kind}: {Text}", EventName = "Warning")]
    private partial void LogWarning(WarningKind kind, Printable text);

    [LoggerMessage(6, LogLevel.Error, "An exception was thrown in {Context}.", EventName = "CallbackFailed")]
    private partial void LogCallbackFailed(Exception error, Printable context);

    [LoggerMessage(7, LogLevel.Warning, "Channel {Channel} was closed with code {Code}: {Reason}", EventName = "ChannelFailed")]
    private partial void LogChannelFailed(int channel, ushort code, Printable reason);

    [LoggerMessage(8, LogLevel.Error, "The connection ended with code {Code}: {Reason}", EventName = "Failed")]
    private partial void LogFailed(Exception? error, ushort code, Printable reason);

    [LoggerMessage(9, LogLevel.Warning, "Closed with {Count} message(s) unconfirmed in the outbox.", EventName = "ClosedUnconfirmed")]
    private partial void LogClosedUnconfirmed(long count);

    [LoggerMessage(10, LogLevel.Debug, "Closed.", EventName = "Closed")]
    private partial void LogClosed();

    [LoggerMessage(11, LogLevel.Warning, "{Count} entries were dropped because the logger is too slow.", EventName = "EntriesDropped")]
    private partial void LogDropped(long count);
}
