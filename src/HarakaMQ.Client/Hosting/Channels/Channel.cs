using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Hosting.Channels;

/// <summary>
/// A channel exists only in the client: a scope for consumers, delivery tags, confirms and errors. This part is its life and events.
/// </summary>
internal sealed partial class Channel : IChannel
{
    private readonly HashSet<InboxReader> _readers = [];
    private readonly CancellationTokenSource _closed = new();
    private readonly CancellationTokenSource _closing = new();
    private volatile ShutdownEventArgs? _closeReason;

    public Channel(Connection connection, int number, CreateChannelOptions? options)
    {
        (Connection, ChannelNumber) = (connection, number);
        ContinuationTimeout = connection.Settings.ContinuationTimeout;
        Publisher = new ChannelPublisher(this, options);
        Consumers = new ChannelConsumers(
            this, Math.Max(1, (int)(options?.ConsumerDispatchConcurrency ?? connection.Settings.ConsumerDispatchConcurrency)));
    }

    public event AsyncEventHandler<BasicAckEventArgs>? BasicAcksAsync;

    public event AsyncEventHandler<BasicNackEventArgs>? BasicNacksAsync;

    public event AsyncEventHandler<BasicReturnEventArgs>? BasicReturnAsync;

    public event AsyncEventHandler<CallbackExceptionEventArgs>? CallbackExceptionAsync;

    public event AsyncEventHandler<ShutdownEventArgs>? ChannelShutdownAsync;

    public Connection Connection { get; }

    public ClientRuntime Runtime => Connection.Runtime;

    public ChannelPublisher Publisher { get; }

    public ChannelConsumers Consumers { get; }

    public int ChannelNumber { get; }

    public TimeSpan ContinuationTimeout
    {
        get;
        set => field = ConnectionFactory.CheckContinuationTimeout(value) is { } problem ? throw new ArgumentException(problem) : value;
    }

    public ShutdownEventArgs? CloseReason => _closeReason ?? Runtime.EndReason;

    /// <summary>Set from the moment that closing begins. Handlers that are finishing may still publish and acknowledge after it.</summary>
    public ShutdownEventArgs? ClosingReason { get; private set; }

    public bool IsOpen => CloseReason is null;

    public bool IsClosed => !IsOpen;

    public CancellationToken Closing => _closing.Token;

    public CancellationToken Closed => _closed.Token;

    public void ThrowIfClosed()
    {
        if (CloseReason is { } reason)
            throw new AlreadyClosedException(reason);
    }

    /// <summary>Call under the gate.</summary>
    public TReader Track<TReader>(TReader reader)
        where TReader : InboxReader
    {
        _readers.Add(reader);
        return reader;
    }

    public void Forget(InboxReader reader)
    {
        lock (Runtime.Gate)
            _readers.Remove(reader);
    }

    public InboxReader[] Readers()
    {
        lock (Runtime.Gate)
            return [.. _readers];
    }

    public void RaiseAck(BasicAckEventArgs ack) => Raise(() => BasicAcksAsync, ack);

    public void RaiseNack(BasicNackEventArgs nack) => Raise(() => BasicNacksAsync, nack);

    public void RaiseReturn(BasicReturnEventArgs returned) => Raise(() => BasicReturnAsync, returned);

    public void ReportCallbackException(Exception error, string context)
    {
        Connection.Log?.CallbackFailed(error, context);
        Raise(() => CallbackExceptionAsync, new CallbackExceptionEventArgs(error, context));
    }

    /// <summary>
    /// Closes the channel at once for a refusal, as RabbitMQ does, and gives the exception to throw. May be called under the gate.
    /// </summary>
    public OperationInterruptedException Fail(Reply refusal)
    {
        var reason = new ShutdownEventArgs(ShutdownInitiator.Peer, (ushort)refusal.Code, refusal.Text);
        lock (Runtime.Gate)
        {
            if (_closeReason is null)
            {
                _closeReason = reason;
                Connection.Log?.ChannelFailed(ChannelNumber, reason);
                using (ExecutionContext.SuppressFlow())
                    _ = Task.Run(() => CloseAsync(reason, waitsForCaller: true, CancellationToken.None));
            }
        }

        return new OperationInterruptedException(reason);
    }

    public Task CloseAsync(ushort replyCode, string replyText, bool abort = false, CancellationToken cancellationToken = default)
    {
        ShutdownEventArgs reason = _closeReason ?? new ShutdownEventArgs(ShutdownInitiator.Application, replyCode, replyText);
        return CloseAsync(reason, waitsForCaller: false, cancellationToken);
    }

    public async Task CloseAsync(ShutdownEventArgs reason, bool waitsForCaller, CancellationToken cancellationToken)
    {
        bool isFirst;
        lock (Runtime.Gate)
        {
            isFirst = ClosingReason is null;
            ClosingReason ??= reason;
        }

        _ = _closing.CancelAsync();
        await Task.WhenAll(Readers().Select(reader => reader.StopAsync(waitsForCaller, cancellationToken))).ConfigureAwait(false);
        lock (Runtime.Gate)
        {
            _closeReason ??= ClosingReason;
            Consumers.ReleaseUnsettled();
        }

        if (!isFirst)
            return;

        Connection.Forget(this);
        _ = _closed.CancelAsync();
        Raise(() => ChannelShutdownAsync, _closeReason);
        await Connection.Events.DrainAsync(Connection.EventGrace).ConfigureAwait(false);
    }

    public ValueTask DisposeAsync() => new(this.CloseAsync());

    public void Dispose() => this.CloseAsync().GetAwaiter().GetResult();

    // Also after the channel has closed: its publishes are still sent, and may still be returned.
    private void Raise<TEvent>(Func<AsyncEventHandler<TEvent>?> handlers, TEvent arguments)
        where TEvent : AsyncEventArgs =>
        Connection.Events.Raise(this, handlers, arguments, error => ReportCallbackException(error, "an event handler"));

    private void Check(CancellationToken cancellationToken)
    {
        cancellationToken.ThrowIfCancellationRequested();
        ThrowIfClosed();
    }
}
