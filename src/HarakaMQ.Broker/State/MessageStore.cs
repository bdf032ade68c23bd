using HarakaMQ.Broker.Queues;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.State;

internal interface IMessageSource
{
    /// <summary>A reader at the span's first message, valid until the next call.</summary>
    BundleReader Open(MessageSpan span);
}

/// <summary>Reads the messages that a span refers to out of the logs.</summary>
internal sealed class MessageStore(LogSet logs) : IMessageSource
{
    private readonly PackBuffer _buffer = new();

    /// <summary>Whether a record is still stored. It is for as long as the state refers to it.</summary>
    public bool Has(LogPosition record) => logs.Find(record.Origin)?.Log.Has(record.Position) == true;

    public BundleReader Open(MessageSpan span) => Open(span, out _);

    public static BundleReader At(MessageSpan span, ReadOnlySpan<byte> series)
    {
        var reader = new BundleReader(series);
        reader.NextSeries();
        reader.Skip(span.Skip);
        return reader;
    }

    /// <summary>Also says where in the record's payload the reader's offsets count from.</summary>
    public BundleReader Open(MessageSpan span, out int start)
    {
        ReadOnlySpan<byte> payload = logs[span.Record.Origin].Messages.Read(span.Record.Position);
        ReadOnlySpan<byte> series = LogRecord.Read(_buffer, payload).Bundle[span.SeriesOffset..];
        start = payload.Length - series.Length;
        return At(span, series);
    }

    /// <summary>The start of a record's payload, unverified, so that a large one is not loaded. Empty if it cannot be read.</summary>
    public ReadOnlySpan<byte> PeekAt(LogPosition record, int maxBytes) =>
        logs.Find(record.Origin) is { } log && log.Messages.TryPeek(record.Position, maxBytes, out _, out ReadOnlySpan<byte> start)
            ? start[LogFormat.RecordHeaderBytes..]
            : default;

    public bool TryReadPart(LogPosition record, int start, Span<byte> destination) =>
        logs.Find(record.Origin)?.Messages.TryReadPart(record.Position, start, destination) == true;
}
