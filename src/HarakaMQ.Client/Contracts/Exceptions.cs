namespace HarakaMQ.Client.Exceptions;

/// <summary>
/// The base of the client's own exceptions, under the name that RabbitMQ programs catch. The message gives cause and remedy.
/// </summary>
public abstract class RabbitMQClientException : Exception
{
    /// <summary>Makes one with a message and what caused it.</summary>
    protected RabbitMQClientException(string message, Exception? cause)
        : base(message, cause)
    {
    }
}

/// <summary>The broker refused a call, which closed its channel.</summary>
public class OperationInterruptedException : RabbitMQClientException
{
    /// <summary>Makes one for a reason.</summary>
    public OperationInterruptedException(ShutdownEventArgs reason)
        : this(reason, "The channel was closed")
    {
    }

    /// <summary>Makes one whose message begins with <paramref name="prefix"/>.</summary>
    public OperationInterruptedException(ShutdownEventArgs reason, string prefix)
        : base($"{prefix} (code={reason.ReplyCode}): {reason.ReplyText}", reason.Exception) => ShutdownReason = reason;

    /// <summary>Why the channel or connection ended.</summary>
    public ShutdownEventArgs ShutdownReason { get; }
}

/// <summary>The connection or channel had ended before the call was done.</summary>
public sealed class AlreadyClosedException(ShutdownEventArgs reason) : OperationInterruptedException(reason, "Already closed");

/// <summary>No broker answered in time. What was saved is still in the outbox.</summary>
public sealed class BrokerUnreachableException(string message) : IOException(message, new ConnectFailureException(message, null));

/// <summary>As in RabbitMQ, the cause of a <see cref="BrokerUnreachableException"/>. It is never thrown by itself.</summary>
public sealed class ConnectFailureException(string msg, Exception? inner) : RabbitMQClientException(msg, inner);

/// <summary>
/// Brokers turn the client away for its access key, or for having none. The connection stays open and keeps trying, and what was
/// saved is still in the outbox.
/// </summary>
public sealed class AuthenticationFailureException(string message) : RabbitMQClientException(message, null);

/// <summary>A publish whose confirm was awaited was not put in any queue.</summary>
public class PublishException(ulong publishSequenceNumber, bool isReturn, string message) : RabbitMQClientException(message, null)
{
    /// <summary>The sequence number of the publish.</summary>
    public ulong PublishSequenceNumber { get; } = publishSequenceNumber;

    /// <summary>Whether it was returned, not refused.</summary>
    public bool IsReturn { get; } = isReturn;
}

/// <summary>No queue took a mandatory message.</summary>
public sealed class PublishReturnException(
    ulong publishSequenceNumber, string message, string exchange, string routingKey, ushort replyCode, string replyText)
    : PublishException(publishSequenceNumber, isReturn: true, message)
{
    /// <summary>The exchange that it was published to.</summary>
    public string Exchange { get; } = exchange;

    /// <summary>The key that it was published with.</summary>
    public string RoutingKey { get; } = routingKey;

    /// <summary>312.</summary>
    public ushort ReplyCode { get; } = replyCode;

    /// <summary><c>NO_ROUTE</c>.</summary>
    public string ReplyText { get; } = replyText;
}

/// <summary>A header or property cannot be encoded or decoded.</summary>
public sealed class WireFormattingException(string message) : RabbitMQClientException(message, null);

/// <summary>The broker refused a topic call, which therefore did nothing. Later calls are not affected.</summary>
public sealed class CommandRefusedException(string message) : RabbitMQClientException(message, null);

/// <summary>The outbox could not be opened or written.</summary>
public class OutboxException(string message, Exception? cause = null) : RabbitMQClientException(message, cause);

/// <summary>The outbox is at its limit, and the message was not saved.</summary>
public sealed class OutboxFullException(string message) : OutboxException(message);

/// <summary>Nobody serves the topic of a request, so it did not run.</summary>
public sealed class NoResponderException(string message) : RabbitMQClientException(message, null);

/// <summary>The handler of a request threw.</summary>
public sealed class RequestFailedException(string exceptionType, string message) : RabbitMQClientException(message, null)
{
    /// <summary>The full name of the type that the handler threw.</summary>
    public string ExceptionType { get; } = exceptionType;
}
