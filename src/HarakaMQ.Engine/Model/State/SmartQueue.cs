using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A queue of references into the log, with no thread and no timer. A message stays until it is settled or expires.</summary>
internal sealed partial class SmartQueue(long id, string name, QueueSettings settings, QueueContext context)
{
    private LogPosition _lastRecord;

    public long Id { get; } = id;

    public string Name { get; } = name;

    public QueueSettings Settings { get; } = settings;

    /// <summary>The one client that may use it, if it is exclusive or a subscription.</summary>
    public ClientRecord? Owner { get; init; }

    /// <summary>Set if it is a subscription, a group or a history. Those cannot be addressed by their names.</summary>
    public string? Filter { get; set; }

    public QueueKind Kind =>
        IsShared ? QueueKind.Group : History is not null ? QueueKind.History
        : Filter is not null ? QueueKind.Subscription : QueueKind.Named;

    /// <summary>Whether it is a group, or a shared subscription of MQTT, which keeps no order and so has no <see cref="Group"/>.</summary>
    public bool IsShared => Filter is not null && Owner is null && Name.StartsWith(Names.GroupPrefix, StringComparison.Ordinal);

    /// <summary>By what its client knows a durable subscription.</summary>
    public string SubscriptionName => Name[(Owner!.Label.Length + 1)..] is var own && own == Filter ? Filter : own;

    public Group? Group { get; set; }

    public History? History { get; set; }

    /// <summary>The history that it is being given. It is bound when it has all of it.</summary>
    public History? Replaying { get; set; }

    public QueueLimits Limits { get; set; } = QueueLimits.None;

    /// <summary>Whether an operator set the limits, so that a subscriber's do not replace them.</summary>
    public bool HasOperatorsLimits { get; set; }

    /// <summary>The log time since which it has had no consumer, if it has a limit on that. Otherwise zero.</summary>
    public long UnusedSince { get; set; }

    /// <summary>The account that it counts for.</summary>
    public required string Account { get; init; }

    /// <summary>For a key's own queue with a dead-letter exchange, the id of the key that last declared it. Otherwise zero.</summary>
    /// <remarks>Only <see cref="Declarers"/> sets it. It may also be <see cref="Declarers.Narrowed"/>.</remarks>
    public ulong DeclaredBy { get; set; }

    public HashSet<Binding> Bindings { get; } = [];

    public Backlog Backlog { get; } = new(context);

    public Priorities? Priorities { get; } = settings.MaxPriority > 0 ? new Priorities(context) : null;

    /// <summary>A group's partitions or the higher priorities, which go first, and then its own.</summary>
    public IEnumerable<Backlog> Backlogs =>
        (Group?.Partitions.Select(static it => it.Backlog) ?? Priorities?.Levels.Values)?.Append(Backlog) ?? [Backlog];

    public DeliveryTable Deliveries { get; } = new(context.Budget);

    /// <summary>The active consumers, by priority. The first has the next turn.</summary>
    public List<Consumer> Consumers { get; } = [];

    /// <summary>The offset that the oldest message of the backlog will get.</summary>
    public long NextOffset { get; set; }

    public long Ready => Backlog.Count + Deliveries.Returned + (Group?.Count ?? Priorities?.Count ?? 0);

    public long Unacked => Deliveries.Held;

    /// <inheritdoc cref="Backlog.Bytes"/>
    public long Bytes => History?.Bytes ?? (WaitingBytes + Deliveries.Bytes + (long)(NeighbourBytes * (Ready + Unacked)));

    /// <summary>What counts against its own limit.</summary>
    public long WaitingBytes => Backlog.Bytes + (Group?.Bytes ?? Priorities?.Bytes ?? 0);

    /// <summary>Exact for a queue with <see cref="QueueSettings.MaxLengthBytes"/>, which has a span for each message.</summary>
    public long ReadyBodyBytes => WaitingBytes - (Backlog.EntryBytes * (Ready - Deliveries.Returned)) + Deliveries.ReturnedBytes;

    public long? MaxUnusedMs => Limits.UnusedMs ?? Settings.ExpiresMs;

    /// <summary>The consumers that may be given messages.</summary>
    public int Takers => Settings.SingleActiveConsumer ? Math.Min(1, Consumers.Count) : Consumers.Count;

    /// <summary>Whether its publishers must wait.</summary>
    public bool IsAtLimit => Limits is { MaxBytes: { } max, DropsOldest: false } && WaitingBytes >= max;

    /// <summary>How much of other queues' messages each of its own keeps on average, since a bundle is freed only whole.</summary>
    public double NeighbourBytes { get; set; }

    /// <summary>The log time after which it needs a dispatch, or zero. As in RabbitMQ, only the next message's expiry counts.</summary>
    public long DueAt => (History?.DueAt ?? Group?.DueAt ?? (Ready == 0 ? 0 : Head.ExpiresAt), EndsAt) switch
    {
        (0, var end) => end,
        (var due, 0) => due,
        var (due, end) => Math.Min(due, end),
    };

    /// <summary>The log time after which it has been unused for too long, or zero.</summary>
    public long EndsAt => UnusedSince == 0 ? 0 : UnusedSince + (MaxUnusedMs.GetValueOrDefault() * 1000);

    /// <summary>Whether a message that expires in its backlog is never read again.</summary>
    public bool DiscardsExpired => Settings.DeadLetterExchange is null;

    /// <summary>The next to be given out. <see cref="TryLoadHead"/> must have succeeded since the last was taken.</summary>
    public MessageSpan Head => Deliveries.Returned > 0 ? Deliveries.FirstReturned().Span : Front.Oldest;

    private Backlog Front => Priorities?.Highest ?? Backlog;

    /// <inheritdoc cref="Backlog.IsMeasured"/>
    private bool IsMeasured => Front.IsMeasured || Group is not null;

    public void Enqueue(MessageSpan span, long time, int priority = 0)
    {
        context.LogUse.Retain(span.Record, span.Count);
        if (History is not null)
            History.Add(span, time);
        else
            (priority > 0 ? Priorities!.At(priority) : Backlog).Add(span.ExpiringAfter(time, Settings.MessageTtlMs));
    }

    /// <summary>Whether its limit in bytes would drop messages if it took these.</summary>
    public bool WouldDropFor(in MessageSpan span) => Limits is { MaxBytes: { } max, DropsOldest: true }
        && (IsMeasured || Front.Count == 0) && WaitingBytes + span.Bytes + Backlog.EntryBytes > max;

    /// <summary>Gives a consumer the last turn among those of its priority. A single active consumer's successors stay in order.</summary>
    public void AddConsumer(Consumer consumer)
    {
        int index = Consumers.Count;
        while (index > 0 && Consumers[index - 1].Priority < consumer.Priority && !Settings.SingleActiveConsumer)
            index--;
        Consumers.Insert(index, consumer);
    }

    /// <summary>For a queue that is given a bundle a series at a time: the first of them is charged with all the rest.</summary>
    public int CountNeighbours(in MessageSpan span)
    {
        bool isFirst = span.Record != _lastRecord;
        _lastRecord = span.Record;
        return (isFirst ? context.BundleBytes : 0) - span.Bytes;
    }

    /// <summary>Counts the rest of the bundle from which it has just taken some messages.</summary>
    public void AddNeighbours(double bytes, int messages) =>
        NeighbourBytes = Math.Max(0, NeighbourBytes + ((bytes - (NeighbourBytes * messages)) / (Ready + Unacked)));

    /// <summary>
    /// The first half of a dispatch: gives the consumers in turn what their credit allows. False if it waits for disk, or for its dead
    /// letters to be passed on.
    /// </summary>
    public bool TryAssign(long time, IMessageSource messages)
    {
        if (Group is not null)
            return Group.TryAssign(time, messages);

        while (!context.HasManyDeadLetters && TryLoadHead())
        {
            if (Ready > 0 && Head.IsExpired(time))
            {
                DropHead(long.MaxValue, Death.Expired);
                continue;
            }

            int turn = Ready == 0 ? -1 : FindTurn();
            if (turn < 0)
                return true;

            if (Deliveries.Returned == 0 && Backlog.Oldest.Selection is { HasMixedLifetimes: true } mixed && mixed.FirstExpiry < time)
            {
                if (!TryDropExpiredSeries(time, messages))
                    return false;
                continue;
            }

            Consumer consumer = Consumers[turn];
            if (Takers > 1)
            {
                Consumers.RemoveAt(turn);
                AddConsumer(consumer);
            }

            Give(consumer, Takers == 1 ? consumer.Credit : 1);
        }

        return false;
    }

    /// <summary>The second half: drops what is over the queue's limit, and leaves the head loaded. It waits likewise.</summary>
    public bool TryTrim()
    {
        while (!context.HasManyDeadLetters && TryLoadHead())
        {
            Priorities?.DropEmpty();
            long excess = Ready - Settings.MaxLength is > 0 and var over ? over
                : Settings.MaxLengthBytes is { } maxBytes && Ready > 0 && ReadyBodyBytes > maxBytes ? 1
                : 0;
            if (excess == 0 || Settings.Overflow != Overflow.DropHead)
                return !Limits.DropsOldest || TryTrimBytes();
            DropHead(excess, Death.MaxLength);
        }

        return false;
    }

    /// <summary>False while the page that holds the next message is being loaded.</summary>
    public bool TryLoadHead() => Group is not null
        ? Array.TrueForAll(Group.Partitions, static it => it.Backlog.TryLoadHead()) && Backlog.TryLoadHead()
        : Ready == 0 || Deliveries.Returned > 0 || History is not null || Front.TryLoadHead();

    /// <summary>As <see cref="TryDropExpired(long)"/>, for one of a group's backlogs.</summary>
    public bool TryDropExpired(Backlog backlog, long time)
    {
        while (backlog.TryLoadHead())
        {
            if (!backlog.Oldest.IsExpired(time))
                return true;
            Release(backlog.Take(int.MaxValue), Death.Expired, parkedBy: null);
        }

        return false;
    }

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
        bool isReturned = Deliveries.Returned > 0;
        Give(consumer, isReturned ? IsolateReturned(maxCount) : new Delivery(0, Front.Take(maxCount), 0, Holder: null), isReturned);
    }

    /// <summary>Gives a consumer a returned entry, or messages that were just taken from a backlog.</summary>
    public void Give(Consumer consumer, Delivery given, bool isReturned)
    {
        Invariant.Assert(consumer.Queue == this, "A consumer is given only messages of its own queue.");
        NextOffset = Math.Max(NextOffset, context.Floor);
        consumer.Sequence = Math.Max(consumer.Sequence, consumer.Client.Mqtt?.Sequence ?? context.Floor);
        given = given with { Holder = consumer, DeliveryCount = given.DeliveryCount + 1, Sequence = consumer.Sequence };
        if (isReturned)
        {
            Deliveries.Replace(given);
        }
        else
        {
            Deliveries.Add(given = given with { Offset = NextOffset });
            NextOffset = given.End;
        }

        consumer.Sequence += given.Span.Count;
        consumer.Shared?.NoteGiven(consumer);
        consumer.Client.Mqtt?.Sequence = consumer.Sequence;
        context.Counts.Delivered += given.Span.Count;
        context.Assignments.Add(new Assignment(consumer, given.Offset, given.Span.Count, given.Sequence));
    }

    /// <summary>An ack removes its messages whoever holds them now. A nack counts only for the delivery that it names.</summary>
    public void Settle(ClientRecord? client, long offset, long count, Settlement how)
    {
        long end = offset + count;
        Deliveries.Split(offset);
        Deliveries.Split(end);
        for (long at = offset; at < end && Deliveries.TryFind(at, out Delivery delivery) && delivery.Offset < end; at = delivery.End)
        {
            if (how.Disposition == Disposition.Acknowledge)
                context.Counts.Acknowledged += delivery.Span.Count;

            // Parking also counts late, since its client has moved on, unless a group has given the message to another.
            bool isAnothers = Group is not null && delivery.Holder is { } holder && holder.Client != client;
            if (how.Disposition == Disposition.Park && isAnothers)
                continue;
            if (how.Disposition is Disposition.Acknowledge or Disposition.Park)
                Remove(delivery, how.Disposition == Disposition.Park ? Death.Rejected : null, parkedBy: client, how.Reason);
            else if (delivery.DeliveryCount != how.DeliveryCount)
                continue;
            else if (how.Disposition == Disposition.Reject)
                Remove(delivery, Death.Rejected);
            else if (delivery.Holder is not null)
                Return(delivery, wasSeen: true);
        }
    }

    /// <summary>
    /// Requeues what a consumer holds from the sequence <paramref name="handed"/> on, as never delivered. With <paramref name="all"/>, also
    /// requeues the earlier messages, as delivered.
    /// </summary>
    public void TakeBack(Consumer consumer, long handed, bool all)
    {
        long next = consumer.HeldFrom;
        for (; consumer.HeldMessages > 0 && Deliveries.TryFind(next, consumer, out Delivery delivery); next = delivery.End)
        {
            bool isPartlyHanded = handed > delivery.Sequence && handed - delivery.Sequence < delivery.Span.Count;
            if (isPartlyHanded)
            {
                Deliveries.Split(delivery.Offset + handed - delivery.Sequence);
                Deliveries.TryFind(delivery.Offset, out delivery);
            }

            if (all || delivery.Sequence >= handed)
                Return(delivery, wasSeen: delivery.Sequence < handed);
        }
    }

    /// <summary>Removes the ready messages, and says how many there were.</summary>
    public long Purge(string cause)
    {
        long count = Ready;
        context.Incidents.Note(IncidentKind.Deleted, Name, cause, count);
        while (Deliveries.Returned > 0)
            DropHead(long.MaxValue, reason: null);
        History?.Clear();
        foreach (Backlog backlog in Backlogs)
        {
            foreach (MessageSpan span in backlog.Head.Concat(backlog.Tail))
                context.LogUse.Release(span.Record, span.Count);
            foreach (long page in backlog.Pages.Items())
                context.PurgedPages.Enqueue(page);
            backlog.Clear();
        }

        return count;
    }

    /// <summary>Removes every message, held ones too.</summary>
    public void Clear(string cause)
    {
        Purge(cause);
        context.Incidents.Note(IncidentKind.Deleted, Name, cause, Unacked);
        while (Deliveries.TryFind(long.MinValue, out Delivery held))
            Remove(held, reason: null);
    }

    /// <summary>Removes some messages from the loaded head, for the caller to put into a queue in the same step.</summary>
    public MessageSpan TakeHead(long maxCount)
    {
        MessageSpan head = Head;
        DropHead(maxCount, reason: null);
        return maxCount < head.Count ? head.First((int)maxCount) : head;
    }

    private bool TryTrimBytes()
    {
        while (Limits.MaxBytes is { } max && WaitingBytes > max && IsMeasured)
        {
            // What a group has sorted is older than the rest.
            Backlog from = Group?.Count > 0 ? Group.Partitions.MaxBy(static it => it.Backlog.Bytes)!.Backlog : Front;
            if (context.HasManyDeadLetters || !from.TryLoadHead())
                return false;

            long count = 1 + ((WaitingBytes - max - 1) * from.Oldest.Count / Math.Max(1, from.Oldest.Bytes));
            Release(from.Take(int.CreateSaturating(count)), Death.MaxLength, parkedBy: null);
        }

        return TryLoadHead();
    }

    // The first consumer that may be given more. A returned message has its entry already, and so needs no budget.
    private int FindTurn()
    {
        bool needsBudget = Deliveries.Returned == 0 && context.Version.BoundsDispatch;
        for (int turn = 0; turn < Takers; turn++)
        {
            if (Consumers[turn].Credit > 0 && (!needsBudget || context.Budget.HasRoom(Consumers[turn], isSubscription: Filter is not null)))
                return turn;
        }

        context.ExtraSteps += Consumers.Count / 64;
        return -1;
    }

    // This reads the record, so it is put off until someone takes the span: a sleeping subscriber costs nothing.
    private bool TryDropExpiredSeries(long time, IMessageSource messages)
    {
        MessageSpan span = Backlog.Oldest;
        if (!messages.TryRead(span, out ReadOnlySpan<byte> series))
            return false;

        var fresh = new SpanBuilder();
        for (var reader = new SeriesReader(span, series, context.Buffer); reader.TryRead(out MessageSpan part); context.ExtraSteps++)
        {
            if (!part.IsExpired(time))
                fresh.Add(reader.Cursor.Index, part);
        }

        MessageSpan rest = fresh.IsEmpty ? default : fresh.Take(span.Selection!.PublishedAt);
        Backlog.ReduceOldest(rest);
        if (rest.Count < span.Count)
            Release(span.First(span.Count - rest.Count), Death.Expired, parkedBy: null);
        return true;
    }

    private Delivery IsolateReturned(long maxCount)
    {
        Delivery first = Deliveries.FirstReturned();
        if (maxCount >= first.Span.Count)
            return first;

        Deliveries.Split(first.Offset + maxCount);
        return Deliveries.FirstReturned();
    }

    private void Return(in Delivery delivery, bool wasSeen)
    {
        if (wasSeen && delivery.DeliveryCount > Settings.DeliveryLimit)
            Remove(delivery, Death.DeliveryLimit);
        else
            Deliveries.Replace(delivery with { Holder = null, DeliveryCount = delivery.DeliveryCount - (wasSeen ? 0 : 1) });
    }

    private void DropHead(long maxCount, string? reason)
    {
        if (Deliveries.Returned > 0)
            Remove(IsolateReturned(maxCount), reason);
        else
            Release(Front.Take((int)Math.Min(maxCount, int.MaxValue)), reason, parkedBy: null);
    }

    private void Remove(in Delivery delivery, string? reason, ClientRecord? parkedBy = null, string? exception = null)
    {
        Deliveries.Remove(delivery);
        Release(delivery.Span, reason, parkedBy, exception);
    }

    private void Release(MessageSpan span, string? reason, ClientRecord? parkedBy, string? exception = null)
    {
        context.LogUse.Release(span.Record, span.Count);
        if (reason is null)
            return;

        context.Counts.GivenUp += span.Count;
        if (parkedBy is not null || Settings.DeadLetterExchange is not null)
            context.DeadLetters.Add(new DeadLetter(this, span, reason, parkedBy, exception));
        else
            context.Incidents.Note(IncidentKind.Dropped, Name, reason, span.Count);
    }
}
