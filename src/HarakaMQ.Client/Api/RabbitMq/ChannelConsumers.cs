using System.Globalization;
using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>A channel's RabbitMQ-style consumers and gets, and the delivery tags by which the program settles their messages.</summary>
internal sealed class ChannelConsumers(ChannelBase channel, int concurrency)
{
    // Without a prefetch count, room enough for a program that acknowledges in batches.
    private const int UnlimitedBytes = 64 * 1024 * 1024;

    private readonly Dictionary<string, QueueConsumer> _byTag = [];
    private readonly UnsettledDeliveries _unsettled = new();
    private ulong _lastDeliveryTag;

    public int Concurrency => concurrency;

    public DispatchPermits Permits { get; } = new(concurrency);

    public ushort PrefetchCount { get; set; }

    private ClientRuntime Runtime => channel.Runtime;

    public async Task<string> ConsumeAsync(
        string queue, bool autoAck, string tag, bool exclusive, IAsyncBasicConsumer consumer, CancellationToken cancellationToken)
    {
        tag = tag == "" ? string.Create(CultureInfo.InvariantCulture, $"amq.ctag-{SystemServices.NextRandom():x16}") : tag;
        Consume request = autoAck ? new(0, queue, Limits.PrefetchMessages, Limits.PrefetchBytes, exclusive)
            : PrefetchCount == 0 ? new(0, queue, ushort.MaxValue, UnlimitedBytes, exclusive)
            : new(0, queue, PrefetchCount, int.MaxValue, exclusive);
        (PrefetchBuffer buffer, _) = await OpenAsync(request, cancellationToken).ConfigureAwait(false);

        var reader = new QueueConsumer(channel, this, buffer, tag, autoAck, consumer);
        lock (Runtime.Gate)
        {
            if (channel.ClosingReason is null && _byTag.TryAdd(tag, reader))
            {
                channel.Track(reader).Start();
                return tag;
            }
        }

        Runtime.Cancel(buffer, releases: true);
        throw channel.ClosingReason is { } reason
            ? new AlreadyClosedException(reason)
            : channel.Fail(
                Reply.Refuse(ReplyCode.NotAllowed, $"attempt to reuse consumer tag '{tag}'. Leave the tag empty to have one made up."));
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
                _unsettled.Add(deliveryTag, buffer, delivered.Receipt);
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
            (properties.Headers ??= new Dictionary<string, object?>())["x-delivery-count"] = delivered.Receipt.DeliveryCount - 1L;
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
                channel.Fail(Reply.Refuse(
                    ReplyCode.PreconditionFailed,
                    $"unknown delivery tag {deliveryTag}. "
                    + "Settle each delivery once, on the channel that it came on, and not at all with autoAck."));
                return;
            }

            if (multiple)
            {
                foreach ((PrefetchBuffer, Receipt) delivery in _unsettled.TakeThrough(all ? ulong.MaxValue : deliveryTag))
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
            foreach (PrefetchBuffer buffer in _unsettled.TakeThrough(ulong.MaxValue).Select(delivery => delivery.Buffer).Distinct())
                Runtime.Cancel(buffer, releases: true);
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
