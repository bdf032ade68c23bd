using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Api.Channels;

/// <summary>
/// What the topic calls and RabbitMQ's calls share: a channel's lifetime, events and readers. A channel exists only in the client,
/// as a scope for consumers, delivery tags, confirms and errors.
/// </summary>
internal abstract class ChannelBase(
    ClientRuntime runtime, ConnectionSettings settings, ConnectionEventSource connectionEvents, ChannelSet channels, int number)
    : IAsyncDisposable, IDisposable
{
    private readonly HashSet<PrefetchReader> _readers = [];
    private readonly CancellationTokenSource _closed = new();
    private readonly CancellationTokenSource _closing = new();
    private volatile ShutdownEventArgs? _closeReason;

    public event AsyncEventHandler<BasicAckEventArgs>? BasicAcksAsync;

    public event AsyncEventHandler<BasicNackEventArgs>? BasicNacksAsync;

    public event AsyncEventHandler<BasicReturnEventArgs>? BasicReturnAsync;

    public event AsyncEventHandler<CallbackExceptionEventArgs>? CallbackExceptionAsync;

    public event AsyncEventHandler<ShutdownEventArgs>? ChannelShutdownAsync;

    public ClientRuntime Runtime => runtime;

    public ConnectionSettings Settings => settings;

    public ConnectionEventSource ConnectionEvents => connectionEvents;

    public int ChannelNumber => number;

    public TimeSpan ContinuationTimeout
    {
        get;
        set => field = ConnectionSettings.CheckContinuationTimeout(value) is { } problem ? throw new ArgumentException(problem) : value;
    } = settings.ContinuationTimeout;

    public ShutdownEventArgs? CloseReason => _closeReason ?? Runtime.EndReason;

    /// <summary>Set from the moment that closing begins. Handlers that are finishing may still publish and acknowledge after it.</summary>
    public ShutdownEventArgs? ClosingReason { get; private set; }

    /// <summary>Whether a handler that fails now has more likely been cut short than given a bad message.</summary>
    public bool IsStopping => ClosingReason is not null || IsClosed || settings.HostStopping.IsCancellationRequested;

    /// <summary>How long closing waits for a message handler.</summary>
    public TimeSpan HandlerGrace { get; set; } = settings.HandlerGraceOf(settings.CloseTimeout);

    public bool HasNackHandler => BasicNacksAsync is not null;

    public bool IsOpen => CloseReason is null;

    public bool IsClosed => !IsOpen;

    public CancellationToken Closing => _closing.Token;

    public CancellationToken Closed => _closed.Token;

    /// <summary>All open channels of the connection.</summary>
    protected ChannelSet Channels => channels;

    public void ThrowIfClosed()
    {
        if (CloseReason is { } reason)
            throw new AlreadyClosedException(reason);
    }

    /// <summary>Call under the gate.</summary>
    public TReader Track<TReader>(TReader reader)
        where TReader : PrefetchReader
    {
        _readers.Add(reader);
        return reader;
    }

    public void Forget(PrefetchReader reader)
    {
        lock (Runtime.Gate)
            _readers.Remove(reader);
    }

    public PrefetchReader[] Readers()
    {
        lock (Runtime.Gate)
            return [.. _readers];
    }

    public void RaiseAck(BasicAckEventArgs ack) => Raise(() => BasicAcksAsync, ack);

    public void RaiseNack(BasicNackEventArgs nack) => Raise(() => BasicNacksAsync, nack);

    public void RaiseReturn(BasicReturnEventArgs returned) => Raise(() => BasicReturnAsync, returned, returned.Body.Length);

    public void ReportCallbackException(Exception error, string context)
    {
        ConnectionEvents.Log?.CallbackFailed(error, context);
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
                ConnectionEvents.Log?.ChannelFailed(ChannelNumber, reason);
                using (ExecutionContext.SuppressFlow())
                    _ = Task.Run(() => CloseAsync(reason, waitsForCaller: true, CancellationToken.None));
            }
        }

        return new OperationInterruptedException(reason);
    }

    /// <summary>
    /// After the earlier publishes, saves a command with <paramref name="save"/> and waits for its reply. A refusal closes the
    /// channel.
    /// </summary>
    public async Task<Reply> CallAsync(Func<long> save, CancellationToken cancellationToken)
    {
        Check(cancellationToken);
        await Runtime.WhileAnsweredAsync(Runtime.WhenCallMayFollowAsync(), ContinuationTimeout, cancellationToken).ConfigureAwait(false);
        Check(cancellationToken);

        Task<Reply> call = Runtime.CallAsync(save);
        await Runtime.WhileAnsweredAsync(call, ContinuationTimeout, cancellationToken).ConfigureAwait(false);
        Reply reply = await call.ConfigureAwait(false);
        return reply.IsRefusal ? throw Fail(reply) : reply;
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
            ReleaseUnsettled();
        }

        if (!isFirst)
            return;

        channels.Remove(this);
        _ = _closed.CancelAsync();
        Raise(() => ChannelShutdownAsync, _closeReason);
        await ConnectionEvents.Events.DrainAsync(settings.EventGrace).ConfigureAwait(false);
    }

    public ValueTask DisposeAsync() => new(CloseAsync(Constants.ReplySuccess, "Goodbye"));

    public void Dispose() => CloseAsync(Constants.ReplySuccess, "Goodbye").GetAwaiter().GetResult();

    /// <summary>Returns to their queues the deliveries that outlived their readers. Called under the gate, as the channel closes.</summary>
    protected abstract void ReleaseUnsettled();

    protected void Check(CancellationToken cancellationToken)
    {
        cancellationToken.ThrowIfCancellationRequested();
        ThrowIfClosed();
    }

    // Events are raised even after the channel has closed: its publishes are still sent, and may still be returned.
    private void Raise<TEvent>(Func<AsyncEventHandler<TEvent>?> handlers, TEvent arguments, int bodyBytes = 0)
        where TEvent : AsyncEventArgs =>
        ConnectionEvents.Events.Raise(this, handlers, arguments, error => ReportCallbackException(error, "an event handler"), bodyBytes);
}
