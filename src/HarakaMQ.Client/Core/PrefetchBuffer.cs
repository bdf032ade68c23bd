using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>What the messages of a series share.</summary>
internal sealed record MessageMetadata(string Exchange, string RoutingKey, byte[] Properties)
{
    public static MessageMetadata Read(PackBuffer buffer, ReadOnlySpan<byte> head)
    {
        EnvelopeView.TryRead(buffer, head, out EnvelopeView envelope);
        return new MessageMetadata(envelope.Exchange.ToString(), envelope.RoutingKey.ToString(), envelope.Properties.ToArray());
    }
}

/// <summary>Names a delivery, for its ack or nack.</summary>
internal readonly record struct Receipt(long Queue, long Offset, int DeliveryCount, int Bytes);

/// <summary>A message on its way to the app.</summary>
internal readonly record struct Delivered(
    MessageMetadata Metadata, ReadOnlyMemory<byte> Body, Receipt Receipt, bool Retained, byte[]? Trail, Instant StaleAt)
{
    public bool Redelivered => Receipt.DeliveryCount > 1;

    public Message ToMessage(bool isTentative = false) => new(Metadata.RoutingKey, Body, Redelivered, Retained) { Tentative = isTentative };
}

/// <summary>One consumer's messages that have arrived and wait for the app. The broker's credit bounds them.</summary>
internal sealed class PrefetchBuffer(ConsumerRequest request)
{
    private readonly Queue<Batch> _batches = new();
    private readonly PackBuffer _buffer = new();
    private bool _isDraining;
    private long _queue;
    private long _nextOffset;
    private int _expiringBatches;

    private Bookmark _bookmark;
    private int _index;
    private byte[] _head = [];
    private MessageMetadata _heading = new("", "", []);

    public ConsumerRequest Request { get; private set; } = request;

    /// <summary>The number of the command that asked for it.</summary>
    public long RequestNumber { get; set; }

    /// <summary>The sequence number after the last message that reached the app.</summary>
    public long Handed { get; private set; }

    /// <summary>How many messages reached the app and are not settled.</summary>
    public int Unsettled { get; set; }

    /// <summary>Whether it takes no more messages: it is being stopped, or the broker ended it.</summary>
    public bool IsClosed { get; private set; }

    /// <summary>Whether the broker gives it no more either, and so drops it once its messages are settled.</summary>
    public bool IsCancelled { get; set; } = request is Get;

    /// <summary>The sequence number after the last message that arrived.</summary>
    public long Received { get; private set; }

    /// <summary>Whether its queue was declared here as a quorum queue, whose messages count their deliveries in a header.</summary>
    public bool CountsDeliveries { get; init; }

    /// <summary>Whether it is a tentative subscription's, whose messages need no ack.</summary>
    public bool IsTentative { get; init; }

    public long WaitingBytes { get; private set; }

    public bool HasExpiring => _expiringBatches > 0;

    /// <summary>Keeps what is new in a delivery. False if all of it had come before, as after a reconnect.</summary>
    public bool Add(in DeliveryHeader header, ReadOnlySpan<byte> bundle, long count, Instant staleAt)
    {
        long repeats = Received - header.Sequence;

        // A subscription gets each offset once and in order, so it knows a repeat even from before its consumer was restored.
        if (Request is Subscribe && header.Queue == _queue)
            repeats = Math.Max(repeats, _nextOffset - header.Offset);
        if (repeats >= count || IsClosed || _isDraining)
            return false;

        _batches.Enqueue(new Batch(header, bundle.ToArray(), repeats, staleAt));
        WaitingBytes += bundle.Length;
        _expiringBatches += staleAt == Instant.Never ? 0 : 1;
        (Received, _queue, _nextOffset) = (header.Sequence + count, header.Queue, header.Offset + count);
        return true;
    }

    public bool TryTake(out Delivered delivered)
    {
        while (_batches.TryPeek(out Batch? batch))
        {
            var reader = new BundleReader(batch.Bundle, _bookmark);
            while (reader.Remaining > 0 || NextSeries(ref reader))
            {
                int length = reader.NextBody().Length;
                if (_index++ < batch.Repeats)
                    continue;

                ref readonly DeliveryHeader header = ref batch.Header;
                if (header.Consumer == Request.Consumer)
                    Handed = header.Sequence + _index;
                var receipt = new Receipt(header.Queue, header.Offset + _index - 1, header.DeliveryCount, length);
                ReadOnlyMemory<byte> body = batch.Bundle.AsMemory(reader.Offset - length, length);
                delivered = new Delivered(_heading, body, receipt, header.Retained, header.Trail, batch.StaleAt);
                _bookmark = reader.Bookmark;
                return true;
            }

            WaitingBytes -= batch.Bundle.Length;
            _expiringBatches -= _batches.Dequeue().StaleAt == Instant.Never ? 0 : 1;
            (_bookmark, _index) = (default, 0);
        }

        IsClosed |= _isDraining;
        delivered = default;
        return false;
    }

    /// <summary>Continues as a new consumer. What waits here from a shared queue has gone to others meanwhile.</summary>
    public void Renew(long consumer)
    {
        (Request, Handed, Received) = (Request with { Consumer = consumer }, 0, 0);
        if (Request is not Subscribe)
            DropWaiting();
    }

    /// <summary>Takes no more, and closes when what has arrived is handed out.</summary>
    public void Drain() => _isDraining = true;

    public void Close()
    {
        IsClosed = true;
        DropWaiting();
    }

    private void DropWaiting()
    {
        _batches.Clear();
        (_bookmark, _index, _expiringBatches, WaitingBytes) = (default, 0, 0, 0);
    }

    private bool NextSeries(ref BundleReader reader)
    {
        if (!reader.NextSeries())
            return false;

        if (!reader.Head.SequenceEqual(_head))
            (_head, _heading) = (reader.Head.ToArray(), MessageMetadata.Read(_buffer, reader.Head));
        return true;
    }

    private sealed record Batch(DeliveryHeader Header, byte[] Bundle, long Repeats, Instant StaleAt)
    {
        public readonly DeliveryHeader Header = Header;
    }
}
