using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// Reads stored messages through the record cache, and so never waits for a disk. A waiter is called when a load has ended. What is
/// returned is valid until the next append.
/// </summary>
internal sealed class MessageStore(LogSet logs) : IMessageSource
{
    private readonly PackBuffer _headers = new();
    private readonly SeriesIndex _series = new();

    /// <summary>Serves all sessions, which would otherwise have one each.</summary>
    public PackBuffer Buffer { get; } = new();

    bool IMessageSource.TryRead(MessageSpan span, out ReadOnlySpan<byte> series) => ((IMessageSource)this).TryRead(span, out series, out _);

    bool IMessageSource.TryRead(MessageSpan span, out ReadOnlySpan<byte> series, out LogRecord record)
    {
        bool isLoaded = TryRead(span, waiter: null, out record, out int _);
        series = isLoaded ? record.Bundle[span.SeriesOffset..] : default;
        return isLoaded;
    }

    /// <summary>Reads messages that the state refers to. False while they are being loaded.</summary>
    /// <param name="span">The messages.</param>
    /// <param name="waiter">Null for the state machine, whose loads go first.</param>
    /// <param name="record">Their record. Its client's name is valid until the next read.</param>
    /// <param name="start">Where their first series is in it, for <see cref="FindPart"/>.</param>
    /// <exception cref="Storage.StorageDamagedException">Their record is missing or damaged.</exception>
    public bool TryRead(MessageSpan span, Action? waiter, out LogRecord record, out int start)
    {
        SegmentLog log = logs[span.Record.Origin].Log;
        bool isLoaded = logs.Cache.TryRead(log, span.Record.Position, waiter, out ReadOnlySpan<byte> payload);
        record = isLoaded ? LogRecord.Read(_headers, payload) : default;
        start = LogFormat.RecordHeaderBytes + payload.Length - record.Bundle.Length + span.SeriesOffset;
        return isLoaded;
    }

    /// <summary>Finds messages that the state may no longer refer to.</summary>
    public Lookup Find(MessageSpan span, Action waiter, out LogRecord record)
    {
        record = default;
        if (logs.Find(span.Record.Origin) is not { } member)
            return Lookup.Missing;

        Lookup lookup = logs.Cache.Find(member.Log, span.Record.Position, waiter, out ReadOnlySpan<byte> payload);
        record = lookup == Lookup.Found ? LogRecord.Read(_headers, payload) : default;
        return lookup;
    }

    /// <inheritdoc cref="RecordCache.FindPart"/>
    public Lookup FindPart(LogPosition record, int start, Action waiter, out ReadOnlySpan<byte> bytes)
    {
        bytes = default;
        return logs.Find(record.Origin) is { } member
            ? logs.Cache.FindPart(member.Log, record.Position, start, waiter, out bytes)
            : Lookup.Missing;
    }

    /// <summary>The series of a span's record from the span's first on. Empty if it has no series to pass over.</summary>
    public ReadOnlySpan<SeriesStart> SeriesOf(scoped in MessageSpan span, scoped LogRecord record) =>
        span is { SeriesOffset: 0, Selection: null or { Bits: [] } }
            ? default : _series.From(span.Record, record.Bundle, span.SeriesOffset);
}
