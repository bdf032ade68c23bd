using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.State;

internal enum ConsumerState
{
    /// <summary>It takes its turn at the queue's messages.</summary>
    Active = 0,

    /// <summary>It was cancelled, or was a get, and lasts until what it holds is settled.</summary>
    Holding = 1,

    /// <summary>Its queue was deleted. It lasts until its client has heard and cancels it.</summary>
    Ended = 2,

    Gone = 3,
}

/// <summary>One run's claim on a queue, with its credit.</summary>
internal sealed class Consumer(ClientRecord client, long id, SmartQueue? queue)
{
    public ClientRecord Client { get; } = client;

    public long Id { get; } = id;

    /// <summary>Null once it has ended.</summary>
    public SmartQueue? Queue { get; set; } = queue;

    public ConsumerState State { get; set; }

    public int MaxMessages { get; init; }

    public int MaxBytes { get; init; }

    /// <summary>Whether it allows no other consumer on its queue.</summary>
    public bool Exclusive { get; init; }

    public int Priority { get; set; }

    public SharedPrefetch? Shared { get; set; }

    /// <summary>How many messages it has been given.</summary>
    public long Sequence { get; set; }

    public int HeldMessages { get; private set; }

    public long HeldBytes { get; private set; }

    /// <summary>Its entries in the queue's <see cref="DeliveryTable"/>.</summary>
    public int HeldEntries { get; private set; }

    /// <summary>Of how many of a group's partitions it holds messages.</summary>
    public int HeldPartitions { get; set; }

    /// <summary>It holds nothing below this offset.</summary>
    public long HeldFrom { get; private set; }

    /// <summary>How many more messages it may be given.</summary>
    public int Credit => HeldBytes < MaxBytes ? Math.Min(MaxMessages - HeldMessages, Shared?.Credit ?? int.MaxValue) : 0;

    public void Hold(in Delivery delivery)
    {
        HeldFrom = HeldEntries++ == 0 ? delivery.Offset : Math.Min(HeldFrom, delivery.Offset);
        HeldMessages += delivery.Span.Count;
        HeldBytes += delivery.Span.Bytes;
        Shared?.Charge(delivery.Span.Count);
    }

    public void Drop(in Delivery delivery)
    {
        HeldEntries--;
        HeldMessages -= delivery.Span.Count;
        HeldBytes -= delivery.Span.Bytes;
        Shared?.Charge(-delivery.Span.Count);
        Invariant.Assert(HeldMessages >= 0 && (HeldMessages > 0 || HeldBytes == 0), "A consumer gets back all credit that it was charged.");
        if (State == ConsumerState.Holding && HeldMessages == 0)
            Leave();
    }

    public void Leave()
    {
        State = ConsumerState.Gone;
        Client.Consumers.Remove(Id);
        if (Shared?.Consumers.Remove(this) == true && Shared.Consumers.Count == 0)
            Client.SharedPrefetches!.Remove(Shared.Channel);
    }
}
