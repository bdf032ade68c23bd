using HarakaMQ.Broker.Queues;

namespace HarakaMQ.Broker.State;

/// <summary>All that follows from the committed log. Only <see cref="StateMachine"/> and a restored checkpoint change it.</summary>
internal sealed class BrokerState(BacklogPages pages)
{
    /// <summary>The log time of the last record.</summary>
    public long Time { get; set; }

    public long LastQueueId { get; set; }

    public Dictionary<string, ClientRecord> Clients { get; } = new(StringComparer.Ordinal);

    public Dictionary<long, SmartQueue> Queues { get; } = [];

    public TopicTrie<SmartQueue> Topics { get; } = new();

    public SegmentUse LogUse { get; } = new();

    public BacklogPages Pages => pages;

    public ClientRecord? FindClient(ReadOnlySpan<char> name) =>
        Clients.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(name, out ClientRecord? client) ? client : null;

    public SmartQueue AddQueue(long id, ClientRecord owner, string filter, bool durable)
    {
        var queue = new SmartQueue(id, owner, filter, durable, pages, LogUse);
        Queues.Add(id, queue);
        Topics.Add(filter, queue);
        owner.QueueCount++;
        if (durable)
            owner.Subscriptions.Add(filter, queue);
        return queue;
    }

    public void RemoveQueue(SmartQueue queue)
    {
        if (queue.Consumer is { } consumer)
            queue.Owner.Consumers.Remove(consumer.Id);
        queue.Purge();
        queue.DropConsumer();
        Queues.Remove(queue.Id);
        Topics.Remove(queue.Filter, queue);
        queue.Owner.QueueCount--;
        if (queue.Durable)
            queue.Owner.Subscriptions.Remove(queue.Filter);
    }

    public static void AddConsumer(SmartQueue queue, long id) =>
        queue.Owner.Consumers.Add(id, queue.Consumer = new Consumer(queue.Owner, id, queue));

    public void RemoveConsumer(Consumer consumer)
    {
        consumer.Client.Consumers.Remove(consumer.Id);
        consumer.Queue.DropConsumer();
        if (!consumer.Queue.Durable)
            RemoveQueue(consumer.Queue);
    }
}
