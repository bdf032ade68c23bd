using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Applies an operator's commands, which may name any queue.</summary>
internal sealed class OperatorCommands(BrokerState state, ConsumerCommands consumers, Effects effects)
{
    // A record that was stranded on an isolated broker must not discard messages days after its operator gave up.
    private const long ValidMicroseconds = 60_000_000;
    private const string Deleted = "an operator deleted it";

    public static bool IsStale(BrokerState state, in LogRecord record) => state.Time - record.Stamp > ValidMicroseconds;

    /// <summary>Returns how many messages were discarded, or null if the queue is gone or in use, or the record came too late.</summary>
    public long? Apply(in LogRecord record)
    {
        if (record.Kind == RecordKind.KeepHistory)
            return IsStale(state, record) ? null : KeepHistory(record);
        if (IsStale(state, record) || !state.Queues.TryGetValue(record.Queue, out SmartQueue? queue))
            return null;

        if (record.Kind == RecordKind.Limit)
        {
            queue.Limits = QueueLimits.Read(record.Bundle);
            queue.HasOperatorsLimits = queue.Limits != QueueLimits.None;
            state.ScheduleDispatch(queue);
            return 0;
        }

        // A replay that began after the operator's request was checked would be left with a gap.
        if (queue.History?.Replays.All.Count > 0)
            return null;

        if (record.Kind == RecordKind.Purge)
        {
            state.ScheduleDispatch(queue);
            return queue.Purge("an operator purged it");
        }

        long count = queue.Ready + queue.Unacked;

        // Report a reset, so that each reader warns and subscribes again. Merely ending its consumer would leave it silent.
        ClientRecord[] readers =
            queue.Filter is null ? [] : queue.Owner is { } owner ? [owner] : [.. queue.Consumers.Select(consumer => consumer.Client)];
        if (queue.Filter is not null)
            queue.Consumers.ToList().ForEach(consumer => consumers.Release(consumer, Deleted));
        foreach (ClientRecord reader in readers)
        {
            reader.ResetAt = state.Time;
            effects.SubscriptionsDeleted.Add(reader.Name);
        }

        if (state.Queues.ContainsKey(queue.Id))
            state.RemoveQueue(queue, Deleted);
        return count;
    }

    private long? KeepHistory(in LogRecord record)
    {
        string filter = record.Client.ToString();
        if (state.Histories.Find(history => history.Filter == filter) is not { } queue)
        {
            if (state.Histories.Count >= Limits.MaxHistories)
                return null;

            var settings = new QueueSettings(Durable: true, Exclusive: false, AutoDelete: false);
            queue = state.AddQueue(
                new SmartQueue(state.NextQueueId(), Names.HistoryPrefix + filter, settings, state.Context)
                {
                    Account = "",
                    Filter = filter,
                });
            queue.History = new History(queue, state.Context) { StartDate = record.Date };
            state.Bind(new Binding(state.Exchanges[Names.TopicExchange], filter, queue));
        }

        queue.Limits = QueueLimits.Read(record.Bundle);
        state.ScheduleDispatch(queue);
        return 0;
    }
}
