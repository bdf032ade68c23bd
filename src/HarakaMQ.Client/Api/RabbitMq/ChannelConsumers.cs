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

    public SemaphoreSlim Turns { get; } = new(concurrency);

    public ushort PrefetchCount { get; set; }

    private ClientRuntime Runtime => channel.Runtime;

    public async Task<string> ConsumeAsync(
        string queue, bool autoAck, string tag, bool exclusive, IAsyncBasicConsumer consumer, CancellationToken cancellationToken)
    {
        tag = tag == "" ? string.Create(CultureInfo.InvariantCulture, $"amq.ctag-{SystemServices.NextRandom():x16}") : tag;
        Consume request = autoAck ? new(0, queue, Limits.PrefetchMessages, Limits.PrefetchBytes, exclusive)
            : PrefetchCount == 0 ? new(0, queue, ushort.MaxValue, UnlimitedBytes, exclusive)
            : new(0, queue, PrefetchCount, int.MaxValue, exclusive);
        (PrefetchBuffer inbox, _) = await OpenAsync(request, cancellationToken).ConfigureAwait(false);

        var reader = new QueueConsumer(channel, this, inbox, tag, autoAck, consumer);
        lock (Runtime.Gate)
        {
            if (channel.ClosingReason is null && _byTag.TryAdd(tag, reader))
            {
                channel.Track(reader).Start();
                return tag;
            }
        }

        Runtime.Cancel(inbox, releases: true);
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
        while (await OpenAsync(new Get(0, queue), cancellationToken).ConfigureAwait(false) is (var inbox, { Consumers: > 0 } reply))
        {
            try
            {
                if (await AwaitGottenAsync(inbox, autoAck, reply.Messages, cancellationToken).ConfigureAwait(false) is { } result)
                    return result;
            }
            catch
            {
                Runtime.Cancel(inbox, releases: true);
                throw;
            }
        }

        return null;
    }

    /// <summary>As <see cref="ClientRuntime.TryTake"/>, and gives the message its tag.</summary>
    public bool TryTake(PrefetchBuffer inbox, bool autoAck, out Delivered delivered, out ulong deliveryTag, out Task? wait)
    {
        lock (Runtime.Gate)
        {
            (delivered, deliveryTag, wait) = (default, 0, null);
            if (channel.IsClosed || !Runtime.TryTake(inbox, out delivered, out wait))
                return false;

            deliveryTag = ++_lastDeliveryTag;
            if (!autoAck)
                _unsettled.Add(deliveryTag, inbox, delivered.Receipt);
            return true;
        }
    }

    public (string Exchange, string RoutingKey, BasicProperties Properties) Describe(PrefetchBuffer inbox, in Delivered delivered)
    {
        DeadLetterHistory? trail = DeadLetterHistory.Read(delivered.Trail);
        BasicProperties properties = PropertiesCodec.Read(delivered.Metadata.Properties, trail, out bool isMalformed);
        if (isMalformed)
        {
            channel.ReportCallbackException(
                new WireFormattingException("A message's properties are malformed. It is delivered without some of them."), "decoding");
        }

        if (inbox.CountsDeliveries && delivered.Redelivered)
            (properties.Headers ??= new Dictionary<string, object?>())["x-delivery-count"] = delivered.Receipt.DeliveryCount - 1L;
        return (trail?.Exchange ?? delivered.Metadata.Exchange, trail?.RoutingKey ?? delivered.Metadata.RoutingKey, properties);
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
            foreach (PrefetchBuffer inbox in _unsettled.TakeThrough(ulong.MaxValue).Select(delivery => delivery.PrefetchBuffer).Distinct())
                Runtime.Cancel(inbox, releases: true);
        }
    }

    private async Task<BasicGetResult?> AwaitGottenAsync(PrefetchBuffer inbox, bool autoAck, long left, CancellationToken cancellationToken)
    {
        Delivered delivered;
        ulong deliveryTag;
        while (!TryTake(inbox, autoAck, out delivered, out deliveryTag, out Task? wait))
        {
            channel.ThrowIfClosed();
            if (wait is null)
                return null;

            Task arrivalOrClose = Task.WhenAny(wait.WaitAsync(channel.Closed));
            await Runtime.WhileAnsweredAsync(arrivalOrClose, channel.ContinuationTimeout, cancellationToken).ConfigureAwait(false);
        }

        if (autoAck)
            Runtime.Settle(inbox, delivered.Receipt, Disposition.Acknowledge);
        (string exchange, string routingKey, BasicProperties properties) = Describe(inbox, delivered);
        return new BasicGetResult(
            deliveryTag, delivered.Redelivered, exchange, routingKey, Channel.Count(left), properties, delivered.Body);
    }

    private void SettleOne((PrefetchBuffer PrefetchBuffer, Receipt Receipt) delivery, Disposition disposition) =>
        Runtime.Settle(delivery.PrefetchBuffer, delivery.Receipt, disposition);

    // A request that nobody waits for any more must not go on to hold messages.
    private async Task<(PrefetchBuffer PrefetchBuffer, Reply Reply)> OpenAsync(ConsumerRequest request, CancellationToken cancellationToken)
    {
        PrefetchBuffer? inbox = null;
        try
        {
            Reply reply = await channel.CallAsync(() => (inbox = Runtime.Core.Consumers.Open(request)).RequestNumber, cancellationToken)
                .ConfigureAwait(false);
            return (inbox!, reply);
        }
        catch when (inbox is not null)
        {
            Runtime.Cancel(inbox, releases: true);
            throw;
        }
    }
}
