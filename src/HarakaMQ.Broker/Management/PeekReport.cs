using System.Buffers;
using System.Text.Unicode;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Management;

/// <summary>Shows the first messages of a queue without changing it. For one caller at a time.</summary>
internal sealed class PeekReport(StateReader window, QueueReport queues)
{
    public const int MaxMessages = 10;
    public const int MaxTextBytes = 1024;

    private const int MaxHexBytes = 128;

    // Room for a bundle of small messages, or for the longest head and the start of a large body.
    private const int MaxRecordBytes = 192 * 1024;

    private readonly PackBuffer _buffer = new();

    /// <param name="id">The queue.</param>
    /// <param name="withhold">Says why a queue's bodies may not be shown, or gives null.</param>
    /// <returns>Null if there is no such queue.</returns>
    public QueuePeek? Peek(long id, Func<SmartQueue, string?> withhold) => window.Look((board, now) =>
    {
        if (!board.Journal.State.Queues.TryGetValue(id, out SmartQueue? queue))
            return null;

        SmartQueue? parked = QueueReport.ParkedOf(queue, board.Journal.State);
        return new QueuePeek(queues.Describe(board, now, queue), List(queue), parked is null ? null : List(parked));

        MessageList List(SmartQueue from)
        {
            string? withheld = withhold(from);
            IEnumerable<MessageRow> rows = from.InOrder().SelectMany(
                delivery => Enumerable.Range(0, delivery.Span.Count).Select(index => Read(board, now, delivery, index, withheld is null)));
            return new MessageList(from.Name, from.Ready + from.Unacked, withheld, [.. rows.Take(MaxMessages)]);
        }
    });

    private static MessageRow WithBody(MessageRow row, ReadOnlySpan<byte> body)
    {
        body = body[..Math.Min(body.Length, MaxTextBytes)];
        bool isCut = body.Length < row.Bytes;
        Span<char> text = stackalloc char[MaxTextBytes];
        OperationStatus status = Utf8.ToUtf16(body, text, out _, out int length, replaceInvalidSequences: false, isFinalBlock: !isCut);
        return status != OperationStatus.InvalidData && !body.ContainsAnyInRange((byte)0, (byte)8)
            ? row with { Text = text[..length].ToString(), Cut = isCut }
            : row with { Hex = Convert.ToHexStringLower(body[..Math.Min(body.Length, MaxHexBytes)]), Cut = row.Bytes > MaxHexBytes };
    }

    // What lies beyond the part of the record that is read stays unknown, and is null.
    private MessageRow Read(Switchboard board, Instant now, Delivery delivery, int index, bool showsBody)
    {
        MessageSpan span = delivery.Span.After(index);
        Death? death = DeadLetterHistory.Read(span.Trail)?.Deaths[0];
        var row = new MessageRow(
            null, null, null, span.Bytes / span.Count, delivery.Holder?.Client.Label, delivery.DeliveryCount, death?.Queue, death?.Reason,
            null, null, Cut: true);
        ReadOnlySpan<byte> payload = board.Journal.Messages.PeekAt(span.Record, MaxRecordBytes);
        if (payload.IsEmpty)
            return row;

        LogRecord record = LogRecord.Read(_buffer, payload);
        row = row with { Publisher = Scope.Label(record.Client.ToString()), AgeSeconds = board.Journal.SecondsSince(record.Stamp, now) };
        ReadOnlySpan<byte> series = record.Bundle[Math.Min(span.SeriesOffset, record.Bundle.Length)..];
        BundleReader reader = MessageStore.At(span, series);
        if (!EnvelopeView.TryRead(_buffer, reader.Head, out EnvelopeView envelope))
            return row;

        row = row with { Topic = envelope.RoutingKey.ToString() };
        var rest = new WireReader(series[reader.Offset..]);
        int bytes = reader.Bookmark.HasBodies ? (int)rest.ReadVarint() : 0;
        if (rest.Failed)
            return row;

        row = row with { Bytes = bytes };
        return showsBody ? WithBody(row, rest.Rest[..Math.Min(bytes, rest.Rest.Length)]) : row;
    }
}
