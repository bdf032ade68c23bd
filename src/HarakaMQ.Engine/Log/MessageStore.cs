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
    /// <summary>Serves all sessions, which would otherwise have one each.</summary>
    public PackBuffer Buffer { get; } = new();

    bool IMessageSource.TryRead(MessageSpan span, out ReadOnlySpan<byte> series) => TryRead(span, waiter: null, out series, out _);

    /// <summary>Reads messages that the state refers to. False while they are being loaded.</summary>
    /// <param name="span">The messages.</param>
    /// <param name="waiter">Null for the state machine, whose loads go first.</param>
    /// <param name="series">Their bundle from their series on.</param>
    /// <param name="start">Where that is in the record, for <see cref="FindPart"/>.</param>
    /// <exception cref="Storage.StorageDamagedException">Their record is missing or damaged.</exception>
    public bool TryRead(MessageSpan span, Action? waiter, out ReadOnlySpan<byte> series, out int start)
    {
        SegmentLog log = logs[span.Record.Origin].Log;
        bool isLoaded = logs.Cache.TryRead(log, span.Record.Position, waiter, out ReadOnlySpan<byte> payload);
        series = isLoaded ? SeriesIn(payload, span) : default;
        start = LogFormat.RecordHeaderBytes + payload.Length - series.Length;
        return isLoaded;
    }

    /// <summary>Finds messages that the state may no longer refer to.</summary>
    public Lookup Find(MessageSpan span, Action waiter, out ReadOnlySpan<byte> series)
    {
        series = default;
        if (logs.Find(span.Record.Origin) is not { } member)
            return Lookup.Missing;

        Lookup lookup = logs.Cache.Find(member.Log, span.Record.Position, waiter, out ReadOnlySpan<byte> payload);
        series = lookup == Lookup.Found ? SeriesIn(payload, span) : default;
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

    private ReadOnlySpan<byte> SeriesIn(ReadOnlySpan<byte> payload, MessageSpan span) =>
        LogRecord.Read(Buffer, payload).Bundle[span.SeriesOffset..];
}
