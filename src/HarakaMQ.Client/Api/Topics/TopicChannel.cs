using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.Topics;

/// <summary>The topic calls of <see cref="IChannel"/>.</summary>
internal abstract class TopicChannel(
    ClientRuntime runtime, ConnectionSettings settings, ConnectionEventSource connectionEvents, ChannelSet channels, int number)
    : ChannelBase(runtime, settings, connectionEvents, channels, number)
{
    public ValueTask PublishAsync(string topic, ReadOnlyMemory<byte> body, CancellationToken cancellationToken = default) =>
        PublishAsync(topic, body, default, cancellationToken);

    public ValueTask PublishAsync(
        string topic, ReadOnlyMemory<byte> body, PublishOptions options, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(topic);
        Check(cancellationToken);
        return Tracing.IsOn
            ? Tracing.Send(Post, options.ToEnvelope(topic), body, cancellationToken)
            : Runtime.PostAsync(new PublishRequest(options.ToEnvelope(topic), body), cancellationToken);
    }

    public Task<ISubscription> SubscribeAsync(
        string filter, Func<Message, ValueTask> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return StartAsync<ISubscription>(Subscribe(filter, cancellationToken), handler, cancellationToken);
    }

    public Task<ISubscription> SubscribeAsync(string filter, Func<Message, Task> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return SubscribeAsync(filter, message => new ValueTask(handler(message)), cancellationToken);
    }

    public Task<ISubscription> SubscribeAsync<TIgnored>(
        string filter, Func<Message, ValueTask<TIgnored>> handler, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return SubscribeAsync(filter, message => new ValueTask(handler(message).AsTask()), cancellationToken);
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
        StartAsync<IMessageStream>(Subscribe(filter, cancellationToken), handler: null, cancellationToken);

    public Task<IMessageStream> SubscribeTentativeAsync(string filter, CancellationToken cancellationToken = default) =>
        Task.FromResult<IMessageStream>(Subscribe(filter, cancellationToken, isTentative: true));

    public async Task UnsubscribeAsync(string filter, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(filter);
        Check(cancellationToken);
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not unsubscribed: {problem}");

        IEnumerable<Subscription> readers = Channels.Readers().OfType<Subscription>();
        await Task.WhenAll(readers.Where(reader => reader.Filter == filter).Select(reader => reader.StopAsync(cancellationToken)))
            .ConfigureAwait(false);
        Runtime.Declare(() =>
        {
            Runtime.Core.NoteUse(filter);
            return Runtime.Core.Declare(new Unsubscribe(filter));
        });
    }

    public Task FlushAsync(CancellationToken cancellationToken = default)
    {
        Check(cancellationToken);
        return Runtime.FlushAsync().WaitAsync(cancellationToken);
    }

    public Task WaitForConfirmsAsync(CancellationToken cancellationToken = default) =>
        WaitForConfirmsAsync(ContinuationTimeout, cancellationToken);

    public async Task WaitForConfirmsAsync(TimeSpan silence, CancellationToken cancellationToken)
    {
        ThrowIfClosed();
        Runtime.ChangeOrEnd(DeviceClock.Now, static (core, now) => core.CheckInIfSilent(now));
        await Runtime.WhileAnsweredAsync(Runtime.AllConfirmedAsync(), silence, cancellationToken).ConfigureAwait(false);
        if (CloseReason is { Initiator: ShutdownInitiator.Peer })
            ThrowIfClosed();
        if (Runtime.TakeUnreportedRefusal() is { } refusal)
            throw new CommandRefusedException(refusal);
    }

    private ValueTask Post(Envelope envelope, ReadOnlyMemory<byte> body, CancellationToken cancellationToken) =>
        Runtime.PostAsync(new PublishRequest(envelope, body), cancellationToken);

    // Waits for the broker, so that what anyone publishes after the call is not missed. The subscription is saved whatever comes of that.
    private async Task<T> StartAsync<T>(Subscription subscription, Func<Message, ValueTask>? handler, CancellationToken cancellationToken)
        where T : ISubscription
    {
        await Runtime.TryAwaitDeclarationsAsync(cancellationToken).ConfigureAwait(false);
        if (handler is not null)
            subscription.Start(handler);
        return (T)(ISubscription)subscription;
    }

    private Subscription Subscribe(string filter, CancellationToken cancellationToken, bool isTentative = false)
    {
        ArgumentNullException.ThrowIfNull(filter);
        Check(cancellationToken);
        return Runtime.Declare(() =>
        {
            if (ClosingReason is { } reason)
                throw new AlreadyClosedException(reason);

            Consumers consumers = Runtime.Core.Consumers;
            PrefetchBuffer buffer = isTentative ? consumers.Tentative.Open(filter) : consumers.OpenSubscription(filter);
            if (!isTentative)
                Runtime.Core.NoteUse(filter);
            return Track(new Subscription(this, buffer, filter));
        });
    }
}
