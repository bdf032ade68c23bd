using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// What a session has yet to send of all that its client's consumers hold. The consumers take turns. A new session starts from the
/// oldest unsettled message, and the client drops what it already has.
/// </summary>
internal sealed class DeliveryFeed
{
    private readonly ClientRecord _client;
    private readonly MessageStore _messages;
    private readonly LogClock _clock;
    private readonly Action _wake;

    // A consumer has an entry here exactly while it is among the turns.
    private readonly Dictionary<Consumer, Deque<Assignment>> _unsent = [];
    private readonly Queue<Consumer> _turns = new();
    private Deque<Assignment>? _spare;

    // Where the last batch was found in a span of many series, so that the next need not be sought from the span's start.
    private (MessageSpan Span, SeriesCursor At) _lastFound;

    public DeliveryFeed(ClientRecord client, MessageStore messages, LogClock clock, Action wake)
    {
        _clock = clock;
        _client = client;
        _messages = messages;
        _wake = wake;
        foreach (Consumer ended in client.Consumers.Values.Where(consumer => consumer.State == ConsumerState.Ended))
            Add(new Assignment(ended));

        IEnumerable<Delivery> held = client.Consumers.Values.Select(consumer => consumer.Queue).OfType<SmartQueue>().Distinct()
            .SelectMany(queue => queue.Deliveries.Unsettled)
            .Where(delivery => delivery.Holder?.Client == client);
        foreach (Delivery delivery in held.OrderBy(delivery => delivery.Sequence))
            Add(new Assignment(delivery.Holder!, delivery.Offset, delivery.Span.Count, delivery.Sequence));
    }

    public bool IsEmpty => _turns.Count == 0;

    /// <summary>Whether more is unsent than credit explains, because the client settles without reading.</summary>
    public bool IsOverfull { get; private set; }

    public void Add(Assignment assignment)
    {
        if (!_unsent.TryGetValue(assignment.Consumer, out Deque<Assignment>? unsent))
        {
            unsent = _spare ?? new Deque<Assignment>();
            _spare = null;
            _unsent[assignment.Consumer] = unsent;
            _turns.Enqueue(assignment.Consumer);
        }

        unsent.Add(assignment);
        IsOverfull |= unsent.Count > 2 * ushort.MaxValue || _unsent.Count > _client.Consumers.Count + Limits.MaxConsumersPerClient;
    }

    /// <summary>Shows the next messages. False if there are none, or they are being loaded: the session is then woken.</summary>
    public bool TryPeek(Instant now, out DeliveryBatch batch)
    {
        batch = default;
        for (; _turns.TryPeek(out Consumer? consumer); RemoveCurrent())
        {
            // Report the end of a consumer that is gone too: it may be a get whose message left the queue before it was sent.
            if (consumer.State is ConsumerState.Ended or ConsumerState.Gone)
            {
                batch = new DeliveryBatch { Consumer = consumer.Id };
                return true;
            }

            if (!TryFindNext(consumer, _unsent[consumer], out Delivery next))
                continue;
            if (!_messages.TryRead(next.Span, _wake, out LogRecord record, out int start))
                return false;

            MessageSpan first = next.Span.Selection is null ? next.Span : FirstSeriesOf(next.Span, record.Bundle[next.Span.SeriesOffset..]);
            SeriesCursor at = next.Span.Selection is null ? default : _lastFound.At;
            ReadOnlySpan<SeriesStart> starts = _messages.SeriesOf(next.Span, record);
            var reader = new BundleReader(record.Bundle, new Bookmark(first.SeriesOffset, Remaining: 0, HasBodies: false));
            reader.NextSeries();
            reader.Skip(first.Skip);
            MessageSpan span = next.Span.Selection is { HasMixedLifetimes: true } ? first : next.Span;

            // Dead-lettering ends a lifetime. A deadline holds again when the message is put back into a subscription.
            bool mayHaveDeadline = span.ExpiresAt != 0 || (span.History is not null && consumer.Queue!.Filter is not null);
            if (mayHaveDeadline && EnvelopeView.TryRead(_messages.Buffer, reader.Head, out EnvelopeView it) && it.Deadline != 0)
                span = span with { ExpiresAt = _clock.Correct(span.Expiring(0, it).ExpiresAt, record, now) };

            Relay? relay = record.Relay;
            int commandsBefore = (starts.IsEmpty ? 0 : starts[0].Commands) + at.Commands + first.Skip;
            batch = new DeliveryBatch(record.Bundle, reader, at.Index, starts, start - next.Span.SeriesOffset)
            {
                Consumer = consumer.Id,
                Queue = consumer.Queue!.Id,
                Offset = next.Offset,
                Sequence = next.Sequence,
                DeliveryCount = next.DeliveryCount,
                Span = span,
                Publisher = relay?.Publisher ?? record.Client,
                Run = relay?.Run ?? record.Header.Run,
                Date = relay?.Date ?? record.DateOrStamp,
                Path = relay?.Path,

                // The relay is itself its bundle's first command.
                Number = (relay?.Number + commandsBefore - 1 ?? record.NumberOf(commandsBefore)) - 1,
            };
            return true;
        }

        return false;
    }

    /// <summary>Takes the first <paramref name="count"/> messages of the batch that was last shown as sent.</summary>
    public void Advance(in DeliveryBatch batch, int count)
    {
        Invariant.Assert(_turns.Peek().Id == batch.Consumer && count <= batch.Span.Count, "Only what was shown is sent.");
        Deque<Assignment> unsent = _unsent[_turns.Peek()];
        if (batch.Queue == 0)
            unsent.Clear();
        else
            SkipTo(unsent, batch.Offset + count);
        if (unsent.Count == 0)
            RemoveCurrent();
    }

    /// <summary>Lets the next consumer go first, if it is still this one's turn.</summary>
    public void EndTurn(long consumer)
    {
        if (_turns.TryPeek(out Consumer? current) && current.Id == consumer)
            _turns.Enqueue(_turns.Dequeue());
    }

    /// <summary>Finds the next bytes of a large body, so that it can be sent a piece at a time after its batch has been advanced.</summary>
    public Lookup FindPart(LogPosition record, int start, out ReadOnlySpan<byte> bytes) =>
        _messages.FindPart(record, start, _wake, out bytes);

    // Part of an assignment may have been settled or taken back since it was made.
    private static bool TryFindNext(Consumer consumer, Deque<Assignment> unsent, out Delivery next)
    {
        DeliveryTable table = consumer.Queue!.Deliveries;
        while (unsent.Count > 0)
        {
            Assignment assigned = unsent[0];
            bool isFound = table.TryFind(assigned.Offset, out next);
            long sent = assigned.Offset - next.Offset;
            if (next.Holder == consumer && sent >= 0 && next.Sequence + sent == assigned.Sequence)
            {
                next = next with { Offset = assigned.Offset, Span = next.Span.After((int)sent), Sequence = assigned.Sequence };
                return true;
            }

            SkipTo(unsent, !isFound ? long.MaxValue : next.Offset > assigned.Offset ? next.Offset : next.End);
        }

        next = default;
        return false;
    }

    private static void SkipTo(Deque<Assignment> unsent, long offset)
    {
        Assignment assigned = unsent[0];
        long done = offset - assigned.Offset;
        if (done >= assigned.Count)
            unsent.RemoveFirst();
        else
            unsent[0] = assigned with { Offset = offset, Count = assigned.Count - (int)done, Sequence = assigned.Sequence + done };
    }

    private MessageSpan FirstSeriesOf(MessageSpan span, ReadOnlySpan<byte> series)
    {
        (MessageSpan last, SeriesCursor at) = _lastFound;
        bool goesOn = last.Record == span.Record && last.SeriesOffset == span.SeriesOffset
            && ReferenceEquals(last.Selection, span.Selection) && at.Passed <= span.Skip;
        var reader = new SeriesReader(span, series, _messages.Buffer, goesOn ? at : default);
        bool isFound = reader.TryRead(out MessageSpan first);
        Invariant.Assert(isFound, "A span names only messages that its record has.");
        _lastFound = (span, reader.Cursor);
        return first;
    }

    private void RemoveCurrent() => _unsent.Remove(_turns.Dequeue(), out _spare);
}
