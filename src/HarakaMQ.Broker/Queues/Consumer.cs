using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Queues;

/// <summary>One run's claim on a queue, with its credit.</summary>
internal sealed class Consumer(ClientRecord client, long id, SmartQueue queue)
{
    public ClientRecord Client { get; } = client;

    public long Id { get; } = id;

    public SmartQueue Queue { get; } = queue;

    public int HeldMessages { get; private set; }

    public long HeldBytes { get; private set; }

    /// <summary>How many more messages it may be given.</summary>
    public int Credit => HeldBytes < Limits.PrefetchBytes ? Limits.PrefetchMessages - HeldMessages : 0;

    public void Hold(MessageSpan span) => (HeldMessages, HeldBytes) = (HeldMessages + span.Count, HeldBytes + span.Bytes);

    public void Drop(MessageSpan span) => (HeldMessages, HeldBytes) = (HeldMessages - span.Count, HeldBytes - span.Bytes);
}
