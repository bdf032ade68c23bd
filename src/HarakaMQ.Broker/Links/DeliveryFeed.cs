using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Sends one session what its consumers hold, a bundle each in turn. A new session starts from the oldest unsettled message,
/// and the client drops what it already has.
/// </summary>
internal sealed class DeliveryFeed
{
    private const int PieceBytes = 128 * 1024;

    private readonly Switchboard _board;
    private readonly ClientRecord _client;

    // A consumer has an entry here exactly while it waits for a turn.
    private readonly Dictionary<Consumer, Deque<Assignment>> _unsent = [];
    private readonly Queue<Consumer> _turns = new();
    private Deque<Assignment>? _spare;

    // What is left of a large message. It goes from the log a piece at a time, so that many subscribers cost no more memory than one.
    private (LogPosition Record, int Start, int Length) _rest;

    public DeliveryFeed(Switchboard board, ClientRecord client)
    {
        (_board, _client) = (board, client);
        foreach (Consumer ended in client.Consumers.Values.Where(consumer => consumer.State == ConsumerState.Ended))
            Add(new Assignment(ended));

        IEnumerable<SmartQueue> queues = client.Consumers.Values.Select(consumer => consumer.Queue).OfType<SmartQueue>().Distinct();
        IEnumerable<Delivery> held = queues.SelectMany(queue => queue.Deliveries.Unsettled).Where(
            delivery => delivery.Holder?.Client == client);
        foreach (Delivery delivery in held.OrderBy(delivery => delivery.Sequence))
            Add(new Assignment(delivery.Holder!, delivery.Offset, delivery.Span.Count, delivery.Sequence));
    }

    /// <summary>Whether more is noted than credit explains, because the client settles without reading.</summary>
    public bool IsStale { get; private set; }

    /// <summary>Whether any message sent so far can expire, so that the client needs the broker's clock.</summary>
    public bool SentExpiring { get; private set; }

    public void Add(Assignment assignment)
    {
        if (!_unsent.TryGetValue(assignment.Consumer, out Deque<Assignment>? unsent))
        {
            (unsent, _spare) = (_spare ?? new Deque<Assignment>(), null);
            _unsent[assignment.Consumer] = unsent;
            _turns.Enqueue(assignment.Consumer);
            _board.SendBudget.Note(this, isBusy: true);
        }

        unsent.Add(assignment);
        IsStale |= unsent.Count > 2 * ushort.MaxValue || _unsent.Count > _client.Consumers.Count + Limits.MaxConsumersPerClient;
    }

    /// <summary>False if the session cannot go on, because a message that is partly sent has left the log.</summary>
    public bool TryFill(LaneSender lane)
    {
        int share = _board.SendBudget.ShareBytes;
        while (lane.BufferedBytes < share && (_rest.Length > 0 || _turns.Count > 0))
        {
            if (_rest.Length > 0)
            {
                int piece = Math.Min(_rest.Length, Math.Min(share - (int)lane.BufferedBytes, PieceBytes));
                if (!_board.Journal.Messages.TryReadPart(_rest.Record, _rest.Start, lane.Extend(piece)))
                    return false;
                _rest = (_rest.Record, _rest.Start + piece, _rest.Length - piece);
                continue;
            }

            Consumer consumer = _turns.Dequeue();
            Deque<Assignment> unsent = _unsent[consumer];
            if (consumer.State is ConsumerState.Active or ConsumerState.Holding)
            {
                SendBundle(consumer, unsent, lane, Math.Min(share, BundleWriter.TargetBytes));
            }
            else
            {
                // One that is gone is told too: it may be a get whose message left the queue before it was sent.
                lane.Write(new DeliveryHeader(consumer.Id).Write(_board.Buffer));
                unsent.Clear();
            }

            if (unsent.Count > 0)
                _turns.Enqueue(consumer);
            else
                _unsent.Remove(consumer, out _spare);
        }

        _board.SendBudget.Note(this, isBusy: !lane.IsDrained);
        return true;
    }

    public void Close() => _board.SendBudget.Note(this, isBusy: false);

    private void SendBundle(Consumer consumer, Deque<Assignment> unsent, LaneSender lane, int targetBytes)
    {
        BundleWriter bundle = _board.Bundle;
        DeliveryHeader first = default;
        while (_rest.Length == 0 && TryFindNext(consumer, unsent, out Delivery next))
        {
            MessageSpan span = next.Span;
            var header = new DeliveryHeader(
                consumer.Id, consumer.Queue!.Id, next.Offset - bundle.Count, next.DeliveryCount, next.Sequence - bundle.Count,
                span.ExpiresAt, span.Retained, span.Trail);
            if (bundle.Count > 0 && (header != first || bundle.Written.Length + span.Bytes > targetBytes))
                break;

            first = header;
            SkipTo(unsent, next.Offset + Copy(span, bundle, targetBytes));
        }

        if (!bundle.Written.IsEmpty)
            lane.Write(first.Write(_board.Buffer), bundle.Written, bytesToFollow: _rest.Length);
        SentExpiring |= first.ExpiresAt != 0;
        bundle.Clear();
    }

    /// <summary>Returns how many of the messages it took: at least one, and no more than fill a bundle.</summary>
    private int Copy(MessageSpan span, BundleWriter bundle, int targetBytes)
    {
        BundleReader reader = _board.Journal.Messages.Open(span, out int start);
        for (int copied = 0; copied < span.Count; copied++)
        {
            ReadOnlySpan<byte> body = reader.NextBody();
            if (copied > 0 && bundle.Written.Length + body.Length > targetBytes)
                return copied;
            if (bundle.Count == 0 && body.Length > 2 * targetBytes)
            {
                bundle.AddLoneHead(reader.Head, body.Length);
                _rest = (span.Record, start + reader.Offset - body.Length, body.Length);
                return 1;
            }

            bundle.Add(reader.Head, body);
        }

        return span.Count;
    }

    // Part of an assignment may have been settled or taken back since it was made.
    private static bool TryFindNext(Consumer consumer, Deque<Assignment> unsent, out Delivery next)
    {
        DeliveryTable table = consumer.Queue!.Deliveries;
        while (unsent.Count > 0)
        {
            Assignment assigned = unsent[0];
            int index = table.FirstEndingAfter(assigned.Offset);
            next = index < table.Count ? table[index] : default;
            if (next.Holder == consumer && assigned.Offset - next.Offset is >= 0 and var sent && next.Sequence + sent == assigned.Sequence)
            {
                next = next with { Offset = assigned.Offset, Span = next.Span.After((int)sent), Sequence = assigned.Sequence };
                return true;
            }


            SkipTo(unsent, index == table.Count ? long.MaxValue : next.Offset > assigned.Offset ? next.Offset : next.End);
        }

        next = default;
        return false;
    }

    private static void SkipTo(Deque<Assignment> unsent, long offset)
    {
        Assignment assigned = unsent[0];
        if (offset - assigned.Offset is var done && done >= assigned.Count)
            unsent.RemoveFirst();
        else
            unsent[0] = assigned with { Offset = offset, Count = assigned.Count - (int)done, Sequence = assigned.Sequence + done };
    }
}
