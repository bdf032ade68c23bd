using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>A channel's RabbitMQ-style consumers and gets, and the delivery tags by which the program settles their messages.</summary>
internal sealed class ChannelConsumers(ChannelBase channel, int concurrency)
{
    private readonly Dictionary<string, QueueConsumer> _byTag = [];
    private readonly UnsettledDeliveries<(PrefetchBuffer Buffer, Receipt Receipt)> _unsettled = new();
    private ulong _lastDeliveryTag;
    private SharePrefetch? _shared;
    private (string Queue, QueueConsumer Consumer)? _replies;

    public int Concurrency => concurrency;

    public DispatchPermits Permits { get; } = new(concurrency);

    public ushort PrefetchCount { get; set; }

    /// <summary>What stands for direct reply-to, while that is consumed.</summary>
    public string? ReplyQueue => _replies is var (queue, consumer) && !consumer.PrefetchBuffer.IsCancelled ? queue : null;

    private ClientRuntime Runtime => channel.Runtime;

    // Only a consumer that starts from here on names its channel, since a broker of release 1 would refuse that.
    public Task SharePrefetchAsync(ushort count, CancellationToken cancellationToken)
    {
        if (count == 0 && _shared is null)
            return Task.CompletedTask;

        SharePrefetch shared = _shared = new SharePrefetch(channel.ChannelNumber, count);
        return channel.CallAsync(() => Runtime.Core.Consumers.Share(shared), cancellationToken);
    }

    public async Task<string> ConsumeAsync(
        Consume request, bool autoAck, string tag, bool takesReplies, IAsyncBasicConsumer consumer, CancellationToken cancellationToken)
    {
        tag = tag == "" ? ChannelArguments.GenerateTag(SystemServices.NextRandom) : tag;
        request = request with { Shared = autoAck ? null : _shared };
        (PrefetchBuffer buffer, _) = await OpenAsync(request, cancellationToken).ConfigureAwait(false);

        var reader = new QueueConsumer(channel, this, buffer, tag, autoAck, consumer);
        lock (Runtime.Gate)
        {
            if (channel.ClosingReason is null && _byTag.TryAdd(tag, reader))
            {
                _replies = takesReplies ? (request.Queue, reader) : _replies;
                channel.Track(reader).Start();
                return tag;
            }
        }

        Runtime.Cancel(buffer, releases: true);
        throw channel.ClosingReason is { } reason
            ? new AlreadyClosedException(reason)
            : channel.Fail(ChannelArguments.TagInUse(tag));
    }

    public void Cancel(string tag)
    {
        lock (Runtime.Gate)
        {
            if (_byTag.Remove(tag, out QueueConsumer? consumer))
                consumer.Cancel();
        }
    }

    public void HandleEnded(string tag, QueueConsumer consumer)
    {
        lock (Runtime.Gate)
        {
            if (_byTag.GetValueOrDefault(tag) == consumer)
                _byTag.Remove(tag);
        }
    }

    public async Task<BasicGetResult?> GetAsync(string queue, bool autoAck, CancellationToken cancellationToken)
    {
        // The message that a reply announces may leave the queue before it is sent, as when the queue is deleted.
        while (await OpenAsync(new Get(0, queue), cancellationToken).ConfigureAwait(false) is (var buffer, { Consumers: > 0 } reply))
        {
            try
            {
                if (await AwaitGetResultAsync(buffer, autoAck, reply.Messages, cancellationToken).ConfigureAwait(false) is { } result)
                    return result;
            }
            catch
            {
                Runtime.Cancel(buffer, releases: true);
                throw;
            }
        }

        return null;
    }

    /// <summary>As <see cref="ClientRuntime.TryTake"/>, and gives the message its tag.</summary>
    public bool TryTake(PrefetchBuffer buffer, bool autoAck, out Delivered delivered, out ulong deliveryTag, out Task? wait)
    {
        lock (Runtime.Gate)
        {
            delivered = default;
            deliveryTag = 0;
            wait = null;
            if (channel.IsClosed || !Runtime.TryTake(buffer, out delivered, out wait))
                return false;

            deliveryTag = ++_lastDeliveryTag;
            if (!autoAck)
                _unsettled.Add(deliveryTag, (buffer, delivered.Receipt));
            return true;
        }
    }

    public (string Exchange, string RoutingKey, BasicProperties Properties) Describe(PrefetchBuffer buffer, in Delivered delivered)
    {
        DeadLetterHistory? history = DeadLetterHistory.Read(delivered.History);
        BasicProperties properties = PropertiesCodec.Read(delivered.Metadata.Properties, history, out bool isMalformed);
        properties.Origin = delivered.Origin;
        if (isMalformed)
        {
            channel.ReportCallbackException(
                new WireFormattingException("A message's properties are malformed. It is delivered without some of them."), "decoding");
        }

        if (buffer.CountsDeliveries && delivered.Redelivered)
            (properties.Headers ??= new Dictionary<string, object?>())[DeathHeaders.DeliveryCount] = delivered.Receipt.DeliveryCount - 1L;
        return (history?.Exchange ?? delivered.Metadata.Exchange, history?.RoutingKey ?? delivered.Metadata.RoutingKey, properties);
    }

    public void Settle(ulong deliveryTag, bool multiple, Disposition disposition)
    {
        lock (Runtime.Gate)
        {
            channel.ThrowIfClosed();
            bool all = multiple && deliveryTag == 0;
            if (!all && !_unsettled.Has(deliveryTag))
            {
                // RabbitMQ's call returns too, and the channel closes behind it.
                channel.Fail(ChannelArguments.UnknownTag(deliveryTag));
                return;
            }

            if (multiple)
            {
                while (_unsettled.TryTakeOldest(all ? ulong.MaxValue : deliveryTag, out (PrefetchBuffer, Receipt) delivery))
                    SettleOne(delivery, disposition);
            }
            else
            {
                SettleOne(_unsettled.Take(deliveryTag), disposition);
            }
        }

        Runtime.WaitUntilWritten();
    }

    /// <summary>Returns to their queues the messages of gets and cancelled consumers that the program never settled.</summary>
    public void ReleaseUnsettled()
    {
        lock (Runtime.Gate)
        {
            HashSet<PrefetchBuffer> released = [];
            while (_unsettled.TryTakeOldest(ulong.MaxValue, out (PrefetchBuffer Buffer, Receipt) delivery))
            {
                if (released.Add(delivery.Buffer))
                    Runtime.Cancel(delivery.Buffer, releases: true);
            }
        }
    }

    private async Task<BasicGetResult?> AwaitGetResultAsync(
        PrefetchBuffer buffer, bool autoAck, long left, CancellationToken cancellationToken)
    {
        Delivered delivered;
        ulong deliveryTag;
        while (!TryTake(buffer, autoAck, out delivered, out deliveryTag, out Task? wait))
        {
            channel.ThrowIfClosed();
            if (wait is null)
                return null;

            Task arrivalOrClose = Task.WhenAny(wait.WaitAsync(channel.Closed));
            await Runtime.WhileAnsweredAsync(arrivalOrClose, channel.ContinuationTimeout, cancellationToken).ConfigureAwait(false);
        }

        if (autoAck)
            Runtime.Settle(buffer, delivered.Receipt, Disposition.Acknowledge);
        (string exchange, string routingKey, BasicProperties properties) = Describe(buffer, delivered);
        return new BasicGetResult(
            deliveryTag, delivered.Redelivered, exchange, routingKey, Channel.Count(left), properties, delivered.Body);
    }

    private void SettleOne((PrefetchBuffer Buffer, Receipt Receipt) delivery, Disposition disposition) =>
        Runtime.Settle(delivery.Buffer, delivery.Receipt, disposition);

    // A request that nobody waits for any more must not go on to hold messages.
    private async Task<(PrefetchBuffer Buffer, Reply Reply)> OpenAsync(ConsumerRequest request, CancellationToken cancellationToken)
    {
        PrefetchBuffer? buffer = null;
        try
        {
            Reply reply = await channel.CallAsync(() => (buffer = Runtime.Core.Consumers.Open(request)).RequestNumber, cancellationToken)
                .ConfigureAwait(false);
            return (buffer!, reply);
        }
        catch when (buffer is not null)
        {
            Runtime.Cancel(buffer, releases: true);
            throw;
        }
    }
}
