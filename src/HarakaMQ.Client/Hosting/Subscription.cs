using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client.Hosting;

/// <summary>Reads one inbox, for a handler or for <c>await foreach</c>. Each ack is saved before the next message is shown.</summary>
internal sealed class Subscription(Connection connection, Channel channel, Inbox inbox) : IMessageStream
{
    private static readonly TimeSpan FirstRetryDelay = TimeSpan.FromMilliseconds(200);
    private static readonly TimeSpan LongestRetryDelay = TimeSpan.FromSeconds(30);

    // A handler that closes its own subscription must not wait for itself.
    private static readonly AsyncLocal<Subscription?> Running = new();

    private readonly TaskCompletionSource _stopped = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private Task _handling = Task.CompletedTask;
    private Delivered _current;
    private int _owesAck;
    private int _enumerations;

    public string Filter => inbox.Filter;

    public Channel Channel => channel;

    private ClientRuntime Runtime => connection.Runtime;

    private bool IsStopped => _stopped.Task.IsCompleted;

    public void Start(Func<Message, ValueTask> handler) => _handling = Task.Run(() => HandleAllAsync(handler));

    public void Acknowledge()
    {
        if (Interlocked.Exchange(ref _owesAck, 0) == 1)
            Runtime.Acknowledge(_current);
    }

    public async IAsyncEnumerator<Message> GetAsyncEnumerator(CancellationToken cancellationToken = default)
    {
        if (Interlocked.Increment(ref _enumerations) > 1)
            throw new InvalidOperationException($"The subscription to '{Filter}' can be read by one loop only. Subscribe again.");

        try
        {
            while (await MoveNextAsync(cancellationToken).ConfigureAwait(false))
            {
                yield return _current.Message;
                Acknowledge();
            }
        }
        finally
        {
            await DisposeAsync().ConfigureAwait(false);
        }
    }

    public async ValueTask DisposeAsync() => await StopAsync(CancellationToken.None).ConfigureAwait(false);

    /// <summary>Lets a running handler finish, briefly, so that its ack is saved before its messages go back to the queue.</summary>
    public async Task StopAsync(CancellationToken cancellationToken)
    {
        if (_stopped.TrySetResult() && Running.Value != this)
        {
            Runtime.WakeReader(inbox);
            await _handling.WaitAsync(connection.HandlerGrace, cancellationToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }

        Runtime.WakeReader(inbox);
        Runtime.Cancel(inbox);
        connection.Forget(this);
    }

    private async ValueTask<bool> MoveNextAsync(CancellationToken cancellationToken)
    {
        while (!IsStopped)
        {
            cancellationToken.ThrowIfCancellationRequested();
            Runtime.ThrowIfEnded();
            if (inbox.TryRead(out _current))
            {
                _owesAck = 1;
                return true;
            }

            if (Runtime.NextBatchOrWait(inbox) is { } arrival && !IsStopped)
                await arrival.WaitAsync(cancellationToken).ConfigureAwait(false);
        }

        return false;
    }

    private async Task HandleAllAsync(Func<Message, ValueTask> handler)
    {
        Running.Value = this;
        try
        {
            while (await MoveNextAsync(CancellationToken.None).ConfigureAwait(false))
            {
                try
                {
                    await handler(_current.Message).ConfigureAwait(false);
                    Acknowledge();
                }
                catch (Exception error)
                {
                    await RetryAsync(handler, error).ConfigureAwait(false);
                }
            }
        }
        catch (AlreadyClosedException)
        {
            // The connection's shutdown event tells the app.
        }
    }

    // The message keeps its place: going on without it would break the order, and dropping it would lose it.
    private async Task RetryAsync(Func<Message, ValueTask> handler, Exception failure)
    {
        var again = new Message(_current.Message.Topic, _current.Message.Body, redelivered: true);
        for (TimeSpan delay = FirstRetryDelay; ; delay = TimeSpan.FromTicks(Math.Min(2 * delay.Ticks, LongestRetryDelay.Ticks)))
        {
            connection.ReportCallbackException(failure);
            await _stopped.Task.WaitAsync(delay).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            if (IsStopped || !Runtime.IsOpen)
                return;

            try
            {
                await handler(again).ConfigureAwait(false);
                Acknowledge();
                return;
            }
            catch (Exception error)
            {
                failure = error;
            }
        }
    }
}
