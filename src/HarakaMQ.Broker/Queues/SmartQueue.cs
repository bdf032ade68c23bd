using HarakaMQ.Broker.State;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Broker.Queues;

/// <summary>Messages that were given out and not yet acknowledged.</summary>
/// <param name="Offset">The first one's place in the queue.</param>
/// <param name="Span">Where they are in the log.</param>
/// <param name="DeliveryCount">How often they have been given out.</param>
/// <param name="Holder">Who has them now. Null if they came back and wait to be given out again.</param>
internal readonly record struct Delivery(long Offset, MessageSpan Span, int DeliveryCount, Consumer? Holder)
{
    public long End => Offset + Span.Count;
}

/// <summary>A subscription's queue: references into the log, with no thread and no timer. A message stays until it is acknowledged.</summary>
internal sealed class SmartQueue(long id, ClientRecord owner, string filter, bool durable, BacklogPages pages, SegmentUse logUse)
{
    private long _returned;

    public long Id { get; } = id;

    public ClientRecord Owner { get; } = owner;

    public string Filter { get; } = filter;

    /// <summary>Whether the queue outlives its consumer.</summary>
    public bool Durable { get; } = durable;

    public Backlog Backlog { get; } = new(pages);

    /// <summary>By offset. Credit bounds it, so it is all in memory.</summary>
    public Deque<Delivery> Deliveries { get; } = new();

    /// <summary>The offset that the oldest message of the backlog will get.</summary>
    public long NextOffset { get; set; }

    public Consumer? Consumer { get; set; }

    public long Ready => Backlog.Count + _returned;

    public long Unacked => Consumer?.HeldMessages ?? 0;

    public void Enqueue(MessageSpan span)
    {
        logUse.Retain(span.Position, span.Count);
        Backlog.Add(span);
    }

    /// <summary>Gives the consumer what its credit allows, returned messages first. True if it got any.</summary>
    public bool Dispatch()
    {
        if (Consumer is not { Credit: > 0 } consumer || Ready == 0)
            return false;

        for (int index = 0; _returned > 0 && consumer.Credit > 0; index++)
        {
            if (Deliveries[index].Holder is not null)
                continue;

            Split(index, Deliveries[index].Offset + consumer.Credit);
            ref Delivery delivery = ref Deliveries[index];
            delivery = delivery with { Holder = consumer, DeliveryCount = delivery.DeliveryCount + 1 };
            consumer.Hold(delivery.Span);
            _returned -= delivery.Span.Count;
        }

        while (Backlog.Count > 0 && consumer.Credit > 0)
        {
            Track(new Delivery(NextOffset, Backlog.Take(consumer.Credit), DeliveryCount: 1, consumer));
            NextOffset = Deliveries.Last.End;
        }

        return true;
    }

    /// <summary>Adds a delivery after all others.</summary>
    public void Track(Delivery delivery)
    {
        Deliveries.Add(delivery);
        if (delivery.Holder is { } holder)
            holder.Hold(delivery.Span);
        else
            _returned += delivery.Span.Count;
    }

    /// <summary>Removes these messages, whoever holds them now: a late ack still counts.</summary>
    public void Acknowledge(long offset, long count)
    {
        int index = FirstEndingAfter(offset);
        if (index < Deliveries.Count && Split(index, offset))
            index++;

        while (index < Deliveries.Count && Deliveries[index].Offset < offset + count)
        {
            Split(index, offset + count);
            Delivery done = Deliveries[index];
            Deliveries.RemoveAt(index);
            logUse.Release(done.Span.Position, done.Span.Count);
            if (done.Holder is { } holder)
                holder.Drop(done.Span);
            else
                _returned -= done.Span.Count;
        }
    }

    /// <summary>Takes back all that the consumer holds, and lets it go.</summary>
    public void DropConsumer()
    {
        for (int index = 0; index < Deliveries.Count; index++)
            Deliveries[index] = Deliveries[index] with { Holder = null };
        _returned += Unacked;
        Consumer = null;
    }

    public void Purge()
    {
        Acknowledge(0, NextOffset);
        while (Backlog.Count > 0)
        {
            MessageSpan span = Backlog.Take(int.MaxValue);
            logUse.Release(span.Position, span.Count);
        }
    }

    /// <summary>The index of the first delivery that has a message at or after <paramref name="offset"/>.</summary>
    public int FirstEndingAfter(long offset)
    {
        int low = 0;
        for (int high = Deliveries.Count; low < high;)
        {
            int middle = (low + high) / 2;
            (low, high) = Deliveries[middle].End > offset ? (low, middle) : (middle + 1, high);
        }

        return low;
    }

    private bool Split(int index, long at)
    {
        Delivery whole = Deliveries[index];
        if (at <= whole.Offset || at >= whole.End)
            return false;

        int count = (int)(at - whole.Offset);
        Deliveries[index] = whole with { Span = whole.Span.First(count) };
        Deliveries.Insert(index + 1, whole with { Offset = at, Span = whole.Span.After(count) });
        return true;
    }
}
