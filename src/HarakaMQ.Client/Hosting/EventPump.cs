using System.Threading.Channels;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Client.Hosting;

/// <summary>Raises events one at a time on the thread pool, so that a handler can neither hold up the protocol nor break it.</summary>
internal sealed class EventPump
{
    // Only a handler that is stuck lets this fill. The newest events are then the ones that still describe the connection.
    private const int MaxQueued = 100_000;

    private readonly Channel<Func<Task>> _queue =
        Channel.CreateBounded<Func<Task>>(new BoundedChannelOptions(MaxQueued) { FullMode = BoundedChannelFullMode.DropOldest });

    private readonly object _sender;
    private readonly Action<Exception> _handlerThrew;
    private readonly Task _raising;

    public EventPump(object sender, Action<Exception> handlerThrew)
    {
        (_sender, _handlerThrew) = (sender, handlerThrew);
        _raising = RunAsync();
    }

    /// <summary>Queues an event for the handlers that it will have when its turn comes.</summary>
    public void Raise<TEvent>(Func<AsyncEventHandler<TEvent>?> handlers, TEvent arguments)
        where TEvent : AsyncEventArgs =>
        _queue.Writer.TryWrite(async () =>
        {
            foreach (AsyncEventHandler<TEvent> handler in Delegate.EnumerateInvocationList(handlers()))
            {
                try
                {
                    await handler(_sender, arguments).ConfigureAwait(false);
                }
                catch (Exception error)
                {
                    if (arguments is not CallbackExceptionEventArgs)
                        _handlerThrew(error);
                }
            }
        });

    /// <summary>Takes no more events, and gives the queued ones a moment: the caller may itself be a handler.</summary>
    public async Task DrainAsync(TimeSpan timeout)
    {
        _queue.Writer.TryComplete();
        await _raising.WaitAsync(timeout).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    private async Task RunAsync()
    {
        await foreach (Func<Task> raise in _queue.Reader.ReadAllAsync().ConfigureAwait(false))
            await raise().ConfigureAwait(false);
    }
}
