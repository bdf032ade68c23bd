using HarakaMQ.Client.Events;

namespace HarakaMQ.Client;

/// <summary>Who ended a connection or channel.</summary>
public enum ShutdownInitiator
{
    /// <summary>The program closed it.</summary>
    Application,

    /// <summary>The client could not go on, as when its disk fails.</summary>
    Library,

    /// <summary>The broker ended it, or would have.</summary>
    Peer,
}

/// <summary>Why a connection or channel ended.</summary>
public sealed class ShutdownEventArgs(ShutdownInitiator initiator, ushort replyCode, string replyText, Exception? exception = null)
    : AsyncEventArgs
{
    /// <summary>Who ended it.</summary>
    public ShutdownInitiator Initiator { get; } = initiator;

    /// <summary>One of <see cref="Constants"/>: 200 for an ordinary close.</summary>
    public ushort ReplyCode { get; } = replyCode;

    /// <summary>The cause, in words.</summary>
    public string ReplyText { get; } = replyText;

    /// <summary>The failure behind it, if there was one.</summary>
    public Exception? Exception { get; } = exception;

    /// <summary>The same as <see cref="Exception"/>.</summary>
    public object? Cause => Exception;

    /// <inheritdoc/>
    public override string ToString() => $"initiated by {Initiator}, code={ReplyCode}, text='{ReplyText}'";
}
