namespace HarakaMQ.Client.Events;

/// <summary>Handles an event. The next event is raised when the task has ended.</summary>
public delegate Task AsyncEventHandler<in TEvent>(object sender, TEvent @event)
    where TEvent : AsyncEventArgs;

/// <summary>An event with nothing more to say, and the base of those that have.</summary>
public class AsyncEventArgs(CancellationToken cancellationToken = default) : EventArgs
{
    /// <summary>An instance for events without data.</summary>
    public static new readonly AsyncEventArgs Empty = new();

    /// <summary>For a delivery, cancelled when its channel has closed.</summary>
    public CancellationToken CancellationToken { get; } = cancellationToken;
}

/// <summary>Why the broker takes no publishes.</summary>
public sealed class ConnectionBlockedEventArgs(string reason) : AsyncEventArgs
{
    /// <summary>The cause, in words.</summary>
    public string Reason { get; } = reason;
}

/// <summary>What a handler threw.</summary>
public sealed class CallbackExceptionEventArgs(IDictionary<string, object> detail, Exception exception) : AsyncEventArgs
{
    internal CallbackExceptionEventArgs(Exception exception, string context)
        : this(new Dictionary<string, object> { ["context"] = context }, exception)
    {
    }

    /// <summary>Under <c>context</c>, what was being done.</summary>
    public IDictionary<string, object> Detail { get; } = detail;

    /// <summary>The exception.</summary>
    public Exception Exception { get; } = exception;
}

/// <summary>What a warning is about.</summary>
public enum WarningKind
{
    /// <summary>
    /// The broker had forgotten this client, after <c>ClientValidity</c> or the loss of its data. The outbox is sent again,
    /// so a message may be repeated, and messages that waited for this client are gone. It is also raised when an operator has
    /// deleted one of the client's subscriptions, which loses only the messages that waited there.
    /// </summary>
    StateReset,

    /// <summary>
    /// The client was silent past its lease. Its exclusive queues, and its subscriptions if it has no id, are restored without the
    /// messages in between.
    /// </summary>
    SubscriptionsLapsed,

    /// <summary>The broker refused or returned something, and no channel or call was there to be told.</summary>
    CommandRefused,

    /// <summary>A crash or power cut had left an unfinished write in the outbox, which was removed.</summary>
    OutboxTailCut,

    /// <summary>An outbox was left behind that could not be sent, or that belongs to another key's name or broker's address.</summary>
    LeftoversNotSent,

    /// <summary>A subscription's handler kept throwing, and its message was moved to the client's queue of parked messages.</summary>
    MessageParked,

    /// <summary>The client was silent past its lease, so the broker published its will. The will has been set again.</summary>
    WillPublished,

    /// <summary>Event handlers fell so far behind that the oldest events, returns among them, were given up.</summary>
    EventsDropped,

    /// <summary>A tentative subscription was read too slowly, and the broker passed over messages.</summary>
    TentativeMessagesMissed,

    /// <summary>The outbox was full and gave up its oldest messages, as <see cref="OutboxFullMode.DropOldest"/> asks.</summary>
    OldestDropped,

    /// <summary>The outbox holds messages that a broker refused, or has sent them again or discarded them.</summary>
    RefusedMessages,

    /// <summary>A durable subscription of an earlier run is not being read, and goes on collecting messages.</summary>
    SubscriptionUnread,

    /// <summary>The outbox was damaged, and was salvaged as <see cref="ConnectionFactory.RepairOutbox"/> asks.</summary>
    OutboxRepaired,

    /// <summary>Messages passed their <see cref="PublishOptions.ValidFor"/> in the outbox, and were given up.</summary>
    MessagesExpired,

    /// <summary>At-most-once messages were dropped: no broker took them in time, or a subscription was read too slowly.</summary>
    AtMostOnceDropped,

    /// <summary>A subscription's <see cref="SubscribeOptions.Since"/> is before the start of the history.</summary>
    HistoryBeginsLater,
}

/// <summary>Something that the connection recovered from.</summary>
public sealed class WarningEventArgs(WarningKind kind, string text) : AsyncEventArgs
{
    /// <summary>What happened.</summary>
    public WarningKind Kind { get; } = kind;

    /// <summary>The same in words, with details.</summary>
    public string Text { get; } = text;
}
