using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A queue of references into the log, with no thread and no timer. A message stays until it is settled or expires.</summary>
internal sealed class SmartQueue(long id, string name, QueueSettings settings, QueueContext context) : IQueueView
{
    public long Id { get; } = id;

    public string Name { get; } = name;

    public QueueSettings Settings { get; } = settings;

    /// <summary>The one client that may use it, if it is exclusive or a subscription.</summary>
    public ClientRecord? Owner { get; init; }

    /// <summary>Set if it is a topic subscription, which cannot be addressed by its name.</summary>
    public string? Filter { get; init; }

    /// <summary>The account that it counts for.</summary>
    public required string Account { get; init; }

    public HashSet<Binding> Bindings { get; } = [];

    public Backlog Backlog { get; } = new(context.Pages);

    public DeliveryTable Deliveries { get; } = new();

    /// <summary>The active consumers. The first has the next turn.</summary>
    public List<Consumer> Consumers { get; } = [];

    /// <summary>The offset that the oldest message of the backlog will get.</summary>
    public long NextOffset { get; set; }

    public long Ready => Backlog.Count + Deliveries.Returned;

    public long Unacked => Deliveries.Held;

    /// <summary>When the next message to be given out expires, or zero. As in RabbitMQ, the ones behind it wait their turn.</summary>
    public long HeadExpiresAt => Ready == 0 ? 0 : Head.ExpiresAt;

    IClientView? IQueueView.Owner => Owner;

    int IQueueView.ConsumerCount => Consumers.Count;

    // The next to be given out. TryLoadHead must have succeeded since the last was taken.
    private MessageSpan Head => Deliveries.Returned > 0 ? Deliveries[Deliveries.FirstReturned()].Span : Backlog.Head[0];

    public bool TryListOldest(int maxMessages, List<QueuedMessages> oldest, Action? waiter)
    {
        Add(Deliveries.Unsettled.Select(it => new QueuedMessages(it.Span, it.DeliveryCount, it.Holder?.Client)));
        Add(Backlog.Head.Items().Select(span => new QueuedMessages(span)));
        for (int index = 0; index < Backlog.Pages.Count && maxMessages > 0; index++)
        {
            var page = new Deque<MessageSpan>();
            if (!context.Pages.TryPeek(Backlog.Pages[index], page, waiter))
                return false;
            Add(page.Items().Select(span => new QueuedMessages(span)));
        }

        Add(Backlog.Tail.Items().Select(span => new QueuedMessages(span)));
        return true;

        void Add(IEnumerable<QueuedMessages> more)
        {
            foreach (QueuedMessages messages in more.TakeWhile(_ => maxMessages > 0))
            {
                oldest.Add(messages with { Span = messages.Span.First(Math.Min(maxMessages, messages.Span.Count)) });
                maxMessages -= messages.Span.Count;
            }
        }
    }

    public void Enqueue(MessageSpan span, long time)
    {
        context.LogUse.Retain(span.Record, span.Count);
        Backlog.Add(span.ExpiringAfter(time, Settings.MessageTtlMs));
    }

    /// <summary>The first half of a dispatch: gives the consumers in turn what their credit allows. False if it waits for disk.</summary>
    public bool TryAssign(long time)
    {
        while (TryDropExpired(time))
        {
            int turn = Ready == 0 ? -1 : Consumers.FindIndex(consumer => consumer.Credit > 0);
            if (turn < 0)
                return true;

            Consumer consumer = Consumers[turn];
            Consumers.RemoveAt(turn);
            Consumers.Add(consumer);
            Give(consumer, Consumers.Count == 1 ? consumer.Credit : 1);
        }

        return false;
    }

    /// <summary>The second half: drops what is over the queue's limit, and leaves the head loaded. False if it waits for disk.</summary>
    public bool TryTrim()
    {
        while (TryLoadHead())
        {
            if (Ready > Settings.MaxLength)
            {
                DropHead(Ready - Settings.MaxLength.Value, Death.MaxLength);
                continue;
            }

            Deliveries.Tidy();
            return true;
        }

        return false;
    }

    /// <summary>False while the page that holds the next message is being loaded.</summary>
    public bool TryLoadHead() => Ready == 0 || Deliveries.Returned > 0 || Backlog.TryLoadHead();

    /// <summary>Drops expired messages from the head, and leaves the head loaded. False if it waits for disk.</summary>
    public bool TryDropExpired(long time)
    {
        while (TryLoadHead())
        {
            if (Ready == 0 || !Head.IsExpired(time))
                return true;
            DropHead(long.MaxValue, Death.Expired);
        }

        return false;
    }

    /// <summary>Gives a consumer up to <paramref name="maxCount"/> messages from the head. Returned ones keep their old places.</summary>
    public void Give(Consumer consumer, int maxCount)
    {
        Invariant.Assert(consumer.Queue == this && Ready > 0, "A consumer is given only ready messages of its own queue.");
        NextOffset = Math.Max(NextOffset, context.Floor);
        consumer.Sequence = Math.Max(consumer.Sequence, context.Floor);
        Delivery given;
        if (Deliveries.Returned > 0)
        {
            int index = IsolateReturned(maxCount);
            given = Deliveries[index] with
            {
                Holder = consumer,
                DeliveryCount = Deliveries[index].DeliveryCount + 1,
                Sequence = consumer.Sequence,
            };
            Deliveries.Replace(index, given);
        }
        else
        {
            given = new Delivery(NextOffset, Backlog.Take(maxCount), DeliveryCount: 1, consumer, consumer.Sequence);
            Deliveries.Add(given);
            NextOffset = given.End;
        }

        consumer.Sequence += given.Span.Count;
        context.Counts.Delivered += given.Span.Count;
        context.Assignments.Add(new Assignment(consumer, given.Offset, given.Span.Count, given.Sequence));
    }

    /// <summary>An ack removes its messages whoever holds them now. A nack counts only for the delivery that it names.</summary>
    public void Settle(ClientRecord? client, long offset, long count, Settlement how)
    {
        int index = Deliveries.FirstEndingAfter(offset);
        if (index < Deliveries.Count && Deliveries.Split(index, offset))
            index++;

        for (; index < Deliveries.Count && Deliveries[index].Offset < offset + count; index++)
        {
            Deliveries.Split(index, offset + count);
            Delivery delivery = Deliveries[index];
            if (delivery.IsSettled)
                continue;

            if (how.Disposition == Disposition.Acknowledge)
                context.Counts.Acknowledged += delivery.Span.Count;

            // Parking also counts late: a subscription has no other consumer, and its client has moved on.
            if (how.Disposition is Disposition.Acknowledge or Disposition.Park)
                Remove(index, how.Disposition == Disposition.Park ? Death.Rejected : null, parkedBy: client);
            else if (delivery.DeliveryCount != how.DeliveryCount)
                continue;
            else if (how.Disposition == Disposition.Reject)
                Remove(index, Death.Rejected);
            else if (delivery.Holder is not null)
                Return(index, wasSeen: true);
        }
    }

    /// <summary>
    /// Requeues what a consumer holds from the sequence <paramref name="handed"/> on, as never delivered. With <paramref name="all"/>, also
    /// requeues the earlier messages, as delivered.
    /// </summary>
    public void TakeBack(Consumer consumer, long handed, bool all)
    {
        for (int index = 0; index < Deliveries.Count && consumer.HeldMessages > 0; index++)
        {
            Delivery delivery = Deliveries[index];
            if (delivery.Holder != consumer)
                continue;

            bool isPartlyHanded = handed > delivery.Sequence && handed - delivery.Sequence < delivery.Span.Count;
            if (isPartlyHanded)
                Deliveries.Split(index, delivery.Offset + handed - delivery.Sequence);
            if (all || delivery.Sequence >= handed)
                Return(index, wasSeen: delivery.Sequence < handed);
        }
    }

    /// <summary>Removes the ready messages, and says how many there were.</summary>
    public long Purge()
    {
        long count = Ready;
        while (Deliveries.Returned > 0)
            DropHead(long.MaxValue, reason: null);
        foreach (MessageSpan span in Backlog.Head.Items().Concat(Backlog.Tail.Items()))
            context.LogUse.Release(span.Record, span.Count);
        foreach (long page in Backlog.Pages.Items())
            context.PurgedPages.Enqueue(page);
        Backlog.Clear();
        return count;
    }

    /// <summary>Removes every message, held ones too.</summary>
    public void Clear()
    {
        Purge();
        for (int index = 0; index < Deliveries.Count; index++)
        {
            if (!Deliveries[index].IsSettled)
                Remove(index, reason: null);
        }

        Deliveries.Tidy();
    }

    private int IsolateReturned(long maxCount)
    {
        int index = Deliveries.FirstReturned();
        Deliveries.Split(index, Deliveries[index].Offset + Math.Min(maxCount, int.MaxValue));
        return index;
    }

    private void Return(int index, bool wasSeen)
    {
        Delivery delivery = Deliveries[index];
        if (wasSeen && delivery.DeliveryCount > Settings.DeliveryLimit)
            Remove(index, Death.DeliveryLimit);
        else
            Deliveries.Replace(index, delivery with { Holder = null, DeliveryCount = delivery.DeliveryCount - (wasSeen ? 0 : 1) });
    }

    private void DropHead(long maxCount, string? reason)
    {
        if (Deliveries.Returned > 0)
            Remove(IsolateReturned(maxCount), reason);
        else
            Release(Backlog.Take((int)Math.Min(maxCount, int.MaxValue)), reason, parkedBy: null);
    }

    private void Remove(int index, string? reason, ClientRecord? parkedBy = null)
    {
        Delivery delivery = Deliveries[index];
        Deliveries.Replace(index, delivery with { Holder = null, IsSettled = true });
        Release(delivery.Span, reason, parkedBy);
    }

    private void Release(MessageSpan span, string? reason, ClientRecord? parkedBy)
    {
        context.LogUse.Release(span.Record, span.Count);
        if (reason is null)
            return;

        context.Counts.GivenUp += span.Count;
        if (parkedBy is not null || Settings.DeadLetterExchange is not null)
            context.DeadLetters.Enqueue(new DeadLetter(this, span, reason, parkedBy));
    }
}
