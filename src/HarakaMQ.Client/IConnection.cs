using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client;

/// <summary>
/// A client and its outbox. It works with or without a broker in reach and reconnects by itself. Safe to share between
/// threads. Events are raised one at a time, in order, on the thread pool.
/// </summary>
public interface IConnection : IAsyncDisposable, IDisposable
{
    /// <summary>A broker answered, for the first time or after being out of reach.</summary>
    event AsyncEventHandler<AsyncEventArgs>? OnlineAsync;

    /// <summary>No broker has answered for three seconds. An idle publisher asks nothing, and so does not notice.</summary>
    event AsyncEventHandler<AsyncEventArgs>? OfflineAsync;

    /// <summary>The broker has no room. Publishes are still saved, and wait in the outbox.</summary>
    event AsyncEventHandler<ConnectionBlockedEventArgs>? ConnectionBlockedAsync;

    /// <summary>The broker takes publishes again.</summary>
    event AsyncEventHandler<AsyncEventArgs>? ConnectionUnblockedAsync;

    /// <summary>Something happened that the connection recovered from, but that may have cost or repeated messages.</summary>
    event AsyncEventHandler<WarningEventArgs>? WarningAsync;

    /// <summary>A message handler or an event handler threw. A message is then tried again after a delay.</summary>
    event AsyncEventHandler<CallbackExceptionEventArgs>? CallbackExceptionAsync;

    /// <summary>The connection ended: it was closed, a newer client took its id, or its disk failed.</summary>
    event AsyncEventHandler<ShutdownEventArgs>? ConnectionShutdownAsync;

    /// <summary>False once the connection has ended. Being offline does not end it.</summary>
    bool IsOpen { get; }

    /// <summary>Whether a broker answered the last time that one was asked.</summary>
    bool IsOnline { get; }

    /// <summary>How many saved messages are not confirmed yet, those of earlier runs included.</summary>
    long UnconfirmedCount { get; }

    /// <summary>Makes a channel. Sends nothing.</summary>
    /// <exception cref="AlreadyClosedException">The connection has ended.</exception>
    Task<IChannel> CreateChannelAsync(CancellationToken cancellationToken = default);

    /// <summary>Stops the subscriptions and waits <see cref="ConnectionFactory.CloseTimeout"/> for confirms. What is left stays in the outbox.</summary>
    Task CloseAsync(CancellationToken cancellationToken = default);
}
