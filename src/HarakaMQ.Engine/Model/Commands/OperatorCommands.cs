using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Applies an operator's purges and deletes, which may name any queue.</summary>
internal sealed class OperatorCommands(BrokerState state, ConsumerCommands consumers, Effects effects)
{
    // A record that was stranded on an isolated broker must not discard messages days after its operator gave up.
    private const long ValidMicroseconds = 60_000_000;
    private const string Deleted = "an operator deleted it";

    public static bool IsStale(BrokerState state, in LogRecord record) => state.Time - record.Stamp > ValidMicroseconds;

    /// <summary>Returns how many messages were discarded, or null if the queue is gone or the record came too late.</summary>
    public long? Apply(in LogRecord record)
    {
        if (IsStale(state, record) || !state.Queues.TryGetValue(record.Queue, out SmartQueue? queue))
            return null;

        if (record.Kind == RecordKind.Purge)
        {
            state.ScheduleDispatch(queue);
            return queue.Purge("an operator purged it");
        }

        long count = queue.Ready + queue.Unacked;
        if (queue is { Filter: not null, Owner: { } subscriber })
        {
            // Report a reset, so that the client warns and subscribes again. Merely ending its consumer would leave it silent.
            queue.Consumers.ToList().ForEach(consumer => consumers.Release(consumer, Deleted));
            subscriber.ResetAt = state.Time;
            effects.SubscriptionsDeleted.Add(subscriber.Name);
        }

        if (state.Queues.ContainsKey(queue.Id))
            state.RemoveQueue(queue, Deleted);
        return count;
    }
}
