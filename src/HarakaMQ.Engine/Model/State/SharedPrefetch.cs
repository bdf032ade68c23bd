namespace HarakaMQ.Engine.Model.State;

/// <summary>The limit that the consumers of one channel have together. It lasts as long as they do.</summary>
/// <param name="channel">As its client numbers it.</param>
/// <param name="state">Dispatches their queues when there is room again.</param>
internal sealed class SharedPrefetch(long channel, BrokerState state)
{
    /// <summary>An ack may dispatch the queue of each.</summary>
    public const int MaxConsumers = 1024;

    private int _held;

    public long Channel => channel;

    /// <summary>Zero is no limit.</summary>
    public int MaxMessages { get; set; }

    /// <summary>The one that has waited longest is first, so that a busy queue does not take all the credit.</summary>
    public List<Consumer> Consumers { get; } = [];

    public int Credit => MaxMessages == 0 ? int.MaxValue : MaxMessages - _held;

    public void Add(Consumer consumer)
    {
        consumer.Shared = this;
        Consumers.Add(consumer);
    }

    public void NoteGiven(Consumer consumer)
    {
        if (MaxMessages > 0 && Consumers.Remove(consumer))
            Consumers.Add(consumer);
    }

    public void Charge(int messages)
    {
        bool wasFull = Credit <= 0;
        _held += messages;
        if (wasFull && Credit > 0)
            Dispatch();
    }

    public void Dispatch()
    {
        foreach (Consumer consumer in Consumers)
        {
            if (consumer is { State: ConsumerState.Active, Queue.Ready: > 0 })
                state.ScheduleDispatch(consumer.Queue);
        }
    }
}
