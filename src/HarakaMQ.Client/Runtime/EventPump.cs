using HarakaMQ.Client.Events;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// Raises the events of a connection and its channels one at a time on the thread pool, so that a handler can neither hold up
/// the protocol nor break it.
/// </summary>
/// <param name="dropped">Is told how many events were given up because the handlers fell too far behind.</param>
internal sealed class EventPump(Action<long> dropped)
{
    private const int EventBytes = 256;
    private const long MaxQueuedBytes = 256 * 1024 * 1024;

    private readonly Queue<(Func<Task> Raise, long Bytes)> _queue = new();
    private TaskCompletionSource? _running;
    private long _queuedBytes;
    private long _dropped;

    /// <summary>Queues an event for the handlers that it will have when its turn comes.</summary>
    /// <remarks><paramref name="bodyBytes"/> is the size of a message that the event holds, which counts against the bound.</remarks>
    public void Raise<TEvent>(
        object sender, Func<AsyncEventHandler<TEvent>?> handlers, TEvent arguments, Action<Exception> failed, int bodyBytes = 0)
        where TEvent : AsyncEventArgs
    {
        long bytes = EventBytes + bodyBytes;
        lock (_queue)
        {
            _queue.Enqueue((RaiseAsync, bytes));

            // Drop the oldest events, because the newest still describe the connection.
            _queuedBytes += bytes;
            while (_queuedBytes > MaxQueuedBytes)
            {
                _queuedBytes -= _queue.Dequeue().Bytes;
                Interlocked.Increment(ref _dropped);
            }

            if (_running is not null)
                return;

            _running = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            ThreadPool.UnsafeQueueUserWorkItem(static pump => _ = pump.RunAsync(), this, preferLocal: false);
        }

        async Task RaiseAsync()
        {
            foreach (AsyncEventHandler<TEvent> handler in Delegate.EnumerateInvocationList(handlers()))
            {
                try
                {
                    await handler(sender, arguments).ConfigureAwait(false);
                }
                catch (Exception error)
                {
                    if (arguments is not CallbackExceptionEventArgs)
                        failed(error);
                }
            }
        }
    }

    /// <summary>Gives the queued events a moment to be handled. The caller may itself be a handler, so the wait is bounded.</summary>
    public async Task DrainAsync(TimeSpan timeout)
    {
        Task idle;
        lock (_queue)
            idle = _running?.Task ?? Task.CompletedTask;
        await idle.WaitAsync(timeout).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    private async Task RunAsync()
    {
        while (TakeNext() is { } raise)
        {
            await raise().ConfigureAwait(false);
            if (Interlocked.Exchange(ref _dropped, 0) is > 0 and var count)
                dropped(count);
        }
    }

    private Func<Task>? TakeNext()
    {
        lock (_queue)
        {
            if (_queue.TryDequeue(out var next))
            {
                _queuedBytes -= next.Bytes;
                return next.Raise;
            }

            _running!.SetResult();
            _running = null;
            return null;
        }
    }
}
