using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Hosting;

/// <summary>A scope for subscriptions. Everything else it passes to its connection.</summary>
internal sealed class Channel(Connection connection) : IChannel
{
    private volatile bool _closed;

    public bool IsOpen => !_closed && connection.IsOpen;

    private ClientRuntime Runtime => connection.Runtime;

    public ValueTask PublishAsync(string topic, ReadOnlyMemory<byte> body, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(topic);
        Check(cancellationToken);
        return Runtime.PublishAsync(topic, body, cancellationToken);
    }

    public Task<ISubscription> SubscribeAsync(string filter, Func<Message, ValueTask> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        Subscription subscription = Subscribe(filter, cancellationToken);
        subscription.Start(handler);
        return Task.FromResult<ISubscription>(subscription);
    }

    public Task<ISubscription> SubscribeAsync(string filter, Func<Message, Task> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return SubscribeAsync(filter, message => new ValueTask(handler(message)), cancellationToken);
    }

    public Task<ISubscription> SubscribeAsync(string filter, Action<Message> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return SubscribeAsync(filter, Handle, cancellationToken);

        ValueTask Handle(Message message)
        {
            handler(message);
            return ValueTask.CompletedTask;
        }
    }

    public Task<IMessageStream> SubscribeAsync(string filter, CancellationToken cancellationToken = default) =>
        Task.FromResult<IMessageStream>(Subscribe(filter, cancellationToken));

    public async Task UnsubscribeAsync(string filter, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(filter);
        Check(cancellationToken);
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not unsubscribed: {problem}");

        await connection.StopSubscriptionsAsync(subscription => subscription.Filter == filter, cancellationToken).ConfigureAwait(false);
        Runtime.Unsubscribe(filter);
    }

    public Task FlushAsync(CancellationToken cancellationToken = default)
    {
        Check(cancellationToken);
        return Runtime.FlushAsync().WaitAsync(cancellationToken);
    }

    public Task WaitForConfirmsAsync(CancellationToken cancellationToken = default)
    {
        Check(cancellationToken);
        return Runtime.WaitForConfirmsAsync(cancellationToken);
    }

    // Handlers that are finishing may still publish, so the channel counts as closed only after them.
    public async Task CloseAsync(CancellationToken cancellationToken = default)
    {
        await connection.StopSubscriptionsAsync(subscription => subscription.Channel == this, cancellationToken).ConfigureAwait(false);
        _closed = true;
    }

    public ValueTask DisposeAsync() => new(CloseAsync());

    public void Dispose() => CloseAsync().GetAwaiter().GetResult();

    private Subscription Subscribe(string filter, CancellationToken cancellationToken)
    {
        ArgumentNullException.ThrowIfNull(filter);
        Check(cancellationToken);
        return connection.Track(new Subscription(connection, this, Runtime.Subscribe(filter)));
    }

    private void Check(CancellationToken cancellationToken)
    {
        cancellationToken.ThrowIfCancellationRequested();
        if (_closed)
            throw new AlreadyClosedException(new ShutdownEventArgs(ShutdownInitiator.Application, "The channel was closed. Create a new one."));
    }
}
