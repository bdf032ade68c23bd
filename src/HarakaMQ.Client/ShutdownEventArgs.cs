using HarakaMQ.Client.Events;

namespace HarakaMQ.Client;

/// <summary>Who ended a connection or channel.</summary>
public enum ShutdownInitiator
{
    /// <summary>The program closed it.</summary>
    Application,

    /// <summary>The client could not go on, as when its disk fails.</summary>
    Library,

    /// <summary>The broker ended it.</summary>
    Peer,
}

/// <summary>Why a connection or channel ended.</summary>
public sealed class ShutdownEventArgs(ShutdownInitiator initiator, string replyText, Exception? exception = null) : AsyncEventArgs
{
    /// <summary>Who ended it.</summary>
    public ShutdownInitiator Initiator { get; } = initiator;

    /// <summary>The cause, in words.</summary>
    public string ReplyText { get; } = replyText;

    /// <summary>The failure behind it, if there was one.</summary>
    public Exception? Exception { get; } = exception;
}
