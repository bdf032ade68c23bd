using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Bundling;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Sends one session what its consumers hold, a bundle each in turn. A new session starts from the oldest unacknowledged
/// message, and the client drops what it already has.
/// </summary>
internal sealed class DeliveryFeed
{
    private readonly Switchboard _board;
    private readonly ClientRecord _client;
    private readonly Dictionary<Consumer, long> _sentThrough = [];
    private readonly Queue<Consumer> _turns = new();
    private readonly HashSet<Consumer> _hasTurn = [];

    public DeliveryFeed(Switchboard board, ClientRecord client)
    {
        (_board, _client) = (board, client);
        foreach (Consumer consumer in client.Consumers.Values)
            Add(consumer);
    }

    public void Add(Consumer consumer)
    {
        if (_sentThrough.TryAdd(consumer, 0) && _sentThrough.Count > 2 * _client.Consumers.Count)
            ForgetCancelled();
        if (_sentThrough.ContainsKey(consumer) && _hasTurn.Add(consumer))
            _turns.Enqueue(consumer);
    }

    public void Fill(LaneSender lane)
    {
        while (lane.HasRoom && _turns.TryDequeue(out Consumer? consumer))
        {
            if (!IsCancelled(consumer) && TrySendBundle(consumer, lane))
                _turns.Enqueue(consumer);
            else
                _hasTurn.Remove(consumer);
        }

        _board.Journal.TrimBuffers();
    }

    private static bool IsCancelled(Consumer consumer) => consumer.Queue.Consumer != consumer;

    private void ForgetCancelled()
    {
        foreach (Consumer consumer in _sentThrough.Keys.Where(IsCancelled))
            _sentThrough.Remove(consumer);
        _hasTurn.RemoveWhere(IsCancelled);
        for (int left = _turns.Count; left > 0; left--)
        {
            if (_turns.Dequeue() is var consumer && !IsCancelled(consumer))
                _turns.Enqueue(consumer);
        }
    }

    private bool TrySendBundle(Consumer consumer, LaneSender lane)
    {
        SmartQueue queue = consumer.Queue;
        BundleWriter bundle = _board.Bundle;
        long next = _sentThrough[consumer];
        DeliveryHeader header = default;
        for (int index = queue.FirstEndingAfter(next); index < queue.Deliveries.Count; index++)
        {
            Delivery delivery = queue.Deliveries[index];
            long offset = Math.Max(next, delivery.Offset);
            if (delivery.Holder != consumer)
                break;
            if (bundle.Count == 0)
                header = new DeliveryHeader(consumer.Id, queue.Id, offset, delivery.DeliveryCount);
            else if (offset != next || delivery.DeliveryCount != header.DeliveryCount || !bundle.HasRoomFor(delivery.Span.Bytes))
                break;

            CopyMessages(delivery.Span.After((int)(offset - delivery.Offset)), bundle);
            next = delivery.End;
        }

        if (bundle.Count == 0)
            return false;

        lane.Write(header.Write(_board.Buffer), bundle.Written);
        bundle.Clear();
        _sentThrough[consumer] = next;
        return true;
    }

    private void CopyMessages(MessageSpan span, BundleWriter bundle)
    {
        var reader = new BundleReader(_board.Journal.ReadBundle(span.Position)[span.SeriesOffset..]);
        reader.NextSeries();
        reader.Skip(span.Skip);
        for (int copied = 0; copied < span.Count; copied++)
            bundle.Add(reader.Head, reader.NextBody());
    }
}
