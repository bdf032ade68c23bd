using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>
/// Returns a client's parked messages to the subscriptions that parked them, a span at a time. It goes once through the queue, and puts
/// what it cannot return back at the end, which keeps their order.
/// </summary>
internal sealed class Redrive(BrokerState state, SmartQueue parked, Dictionary<string, SmartQueue> subscriptions)
{
    private long _unseen = parked.Ready;

    public long Returned { get; private set; }

    public bool IsDone => _unseen == 0 || parked.Ready == 0;

    /// <param name="state">The state.</param>
    /// <param name="client">Only its subscriptions take any, whatever else has been put into the queue.</param>
    /// <param name="only">The id of the one subscription that does, or zero for all.</param>
    /// <returns>Null if the client has no queue of parked messages.</returns>
    public static Redrive? Begin(BrokerState state, ClientRecord client, long only) =>
        state.FindQueue(Names.ParkedQueue(client.Label)) is { } parked
            ? new Redrive(state, parked, client.Subscriptions.Values.Concat(client.ExclusiveQueues.Values)
                .Where(queue => queue.Filter is not null && (only == 0 || queue.Id == only))
                .OrderBy(queue => queue.Id).DistinctBy(queue => queue.Name).ToDictionary(queue => queue.Name))
            : null;

    /// <summary>The same for the group with this queue id. Null if there is none, or it has parked nothing.</summary>
    public static Redrive? Begin(BrokerState state, long group) =>
        state.Queues.GetValueOrDefault(group) is { Group: not null } queue && state.FindQueue(Names.ParkedQueue(queue.Name)) is { } parked
            ? new Redrive(state, parked, new() { [queue.Name] = queue })
            : null;

    /// <summary>False while a page of the queue, or a message, is being loaded.</summary>
    public bool TryStep(IMessageSource messages)
    {
        if (!IsDone && !TryMoveNext(messages))
            return false;
        if (IsDone)
            state.ScheduleDispatch(parked);
        return true;
    }

    private bool TryMoveNext(IMessageSource messages)
    {
        if (!parked.TryLoadHead())
            return false;

        string from = DeadLetterHistory.Read(parked.Head.History)?.Deaths[0].Queue ?? "";

        // Compaction may have deleted the record of one that has expired here.
        SmartQueue? subscription = parked.Head.IsExpired(state.Time) ? null : subscriptions.GetValueOrDefault(from);
        ReadOnlySpan<byte> series = default;
        if (subscription is not null && !messages.TryRead(parked.Head, out series))
            return false;

        bool isLate = subscription is not null && IsPastDeadline(parked.Head, series);
        MessageSpan span = parked.TakeHead(_unseen);
        _unseen -= span.Count;
        if (subscription is null || isLate || subscription.WouldDropFor(span))
        {
            // The later ones wait behind one that can still return, so that they keep their order.
            if (!isLate && span.Bytes + Backlog.EntryBytes <= subscription?.Limits.MaxBytes)
                subscriptions.Remove(from);
            parked.Enqueue(span, state.Time);
            return true;
        }

        subscription.Enqueue(span, state.Time);
        subscription.AddNeighbours(parked.NeighbourBytes * span.Count, span.Count);
        state.ScheduleDispatch(subscription);
        Returned += span.Count;
        return true;
    }

    // Its subscriber would discard it unseen.
    private bool IsPastDeadline(MessageSpan span, ReadOnlySpan<byte> series) =>
        EnvelopeView.TryRead(state.Context.Buffer, span.ReaderIn(series).Head, out EnvelopeView envelope)
        && envelope.Deadline != 0 && envelope.Deadline < state.Time;
}
