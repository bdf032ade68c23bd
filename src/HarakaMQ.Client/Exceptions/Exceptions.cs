namespace HarakaMQ.Client.Exceptions;

/// <summary>The base of the client's own exceptions. The message names the cause and the remedy.</summary>
public abstract class HarakaException : Exception
{
    /// <summary>Makes one with a message and what caused it.</summary>
    protected HarakaException(string message, Exception? cause)
        : base(message, cause)
    {
    }
}

/// <summary>The connection or channel has ended.</summary>
public sealed class AlreadyClosedException(ShutdownEventArgs reason) : HarakaException(reason.ReplyText, reason.Exception)
{
    /// <summary>Why it ended.</summary>
    public ShutdownEventArgs ShutdownReason { get; } = reason;
}

/// <summary>No broker answered in time. What was saved is still in the outbox.</summary>
public sealed class BrokerUnreachableException(string message) : HarakaException(message, null);

/// <summary>The broker refused a command, which therefore did nothing. Later commands are not affected.</summary>
public sealed class CommandRefusedException(string message) : HarakaException(message, null);

/// <summary>The outbox could not be opened or written.</summary>
public class OutboxException(string message, Exception? cause = null) : HarakaException(message, cause);

/// <summary>The outbox is at its limit, and the message was not saved.</summary>
public sealed class OutboxFullException(string message) : OutboxException(message);
