using System.Buffers;
using System.Text.Unicode;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Management;

/// <summary>Shows the first messages of a queue without changing it.</summary>
internal static class PeekReport
{
    public const int MaxMessages = 10;
    public const int MaxTextBytes = 1024;

    private const int MaxHexBytes = 128;

    // Room for a bundle of small messages, or for the longest head and the start of a large body.
    private const int MaxRecordBytes = 192 * 1024;

    /// <summary><paramref name="withhold"/> says why a queue's bodies may not be shown, or gives null.</summary>
    public static QueuePeek Take(BrokerView view, Instant now, MessageSampler sampler, IQueueView queue, Func<IQueueView, string?> withhold)
    {
        IQueueView? parked = QueueReport.ParkedOf(queue, view.State);
        return new QueuePeek(QueueReport.Describe(view, now, queue, sampler), List(queue), parked is null ? null : List(parked));

        MessageList List(IQueueView from)
        {
            string? withheld = withhold(from);
            IEnumerable<MessageRow> rows = sampler.Oldest(from, MaxMessages).SelectMany(delivery => Enumerable.Range(0, delivery.Span.Count)
                .Select(index => Read(view, now, sampler, delivery, index, withheld is null)));
            return new MessageList(from.Name, from.Ready + from.Unacked, withheld, [.. rows]);
        }
    }

    private static MessageRow WithBody(MessageRow row, ReadOnlySpan<byte> body)
    {
        body = body[..Math.Min(body.Length, MaxTextBytes)];
        bool isTruncated = body.Length < row.Bytes;
        Span<char> text = stackalloc char[MaxTextBytes];
        OperationStatus status = Utf8.ToUtf16(
            body, text, out _, out int length, replaceInvalidSequences: false, isFinalBlock: !isTruncated);
        return status != OperationStatus.InvalidData && !body.ContainsAnyInRange((byte)0, (byte)8)
            ? row with { Text = text[..length].ToString(), Cut = isTruncated }
            : row with { Hex = Convert.ToHexStringLower(body[..Math.Min(body.Length, MaxHexBytes)]), Cut = row.Bytes > MaxHexBytes };
    }

    // What lies beyond the part of the record that is read stays unknown, and is null.
    private static MessageRow Read(
        BrokerView view, Instant now, MessageSampler sampler, QueuedMessages delivery, int index, bool showsBody)
    {
        MessageSpan span = delivery.Span.After(index);
        DeadLetterHistory? history = DeadLetterHistory.Read(span.History);
        Death? death = history?.Deaths[0];

        // An exception may quote the body.
        var row = new MessageRow(
            null, null, null, span.Bytes / span.Count, delivery.Holder?.Label, delivery.DeliveryCount, death?.Queue, death?.Reason,
            null, null, Cut: true, showsBody ? history?.Exception : null);
        ReadOnlySpan<byte> payload = sampler.StartOf(view.Engine.Messages, span.Record, MaxRecordBytes);
        if (payload.IsEmpty)
            return row;

        LogRecord record = LogRecord.Read(sampler.Buffer, payload);
        string publisher = Scope.Label(record.Publisher.ToString()).Replace(Scope.SiteMark, '/');
        row = row with { Publisher = publisher, AgeSeconds = view.SecondsSince(record.Stamp, now) };
        ReadOnlySpan<byte> series = record.Bundle[Math.Min(span.SeriesOffset, record.Bundle.Length)..];
        if (span.Selection is not null)
        {
            if (!new SeriesReader(span, series, sampler.Buffer).TryRead(out span))
                return row;
            series = record.Bundle[span.SeriesOffset..];
        }

        BundleReader messages = span.ReaderIn(series);
        if (!EnvelopeView.TryRead(sampler.Buffer, messages.Head, out EnvelopeView envelope))
            return row;

        row = row with { Topic = envelope.RoutingKey.ToString() };
        var rest = new WireReader(series[messages.Offset..]);
        int bytes = messages.Bookmark.HasBodies ? (int)rest.ReadVarint() : 0;
        if (rest.Failed)
            return row;

        row = row with { Bytes = bytes };
        return showsBody ? WithBody(row, rest.Rest[..Math.Min(bytes, rest.Rest.Length)]) : row;
    }
}
