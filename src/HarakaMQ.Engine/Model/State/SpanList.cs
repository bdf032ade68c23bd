using System.Buffers;
using HarakaMQ.Engine.Model.Records;
using MessagePack;

namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// A first-in, first-out list of spans, each stored as its difference from the one before. An entry takes a few bytes, in memory as on a
/// page.
/// </summary>
internal sealed class SpanList : IBufferWriter<byte>
{
    private byte[] _bytes = [];
    private int _start;
    private int _end;
    private Baseline _lastAdded;
    private Baseline _lastRemoved;

    // Says which fields an entry has. The common ones fit MessagePack's one-byte number.
    [Flags]
    private enum Fields
    {
        None = 0,
        Origin = 1,
        SeriesOffset = 2,
        Count = 4,
        AllSeries = 8,
        Selection = 16,
        ExpiresAt = 32,
        Skip = 64,
        Retained = 128,
        History = 256,
    }

    public int Count { get; private set; }

    /// <summary>What <see cref="Decode"/> takes, provided that nothing was removed.</summary>
    public ReadOnlySpan<byte> Encoded => _bytes.AsSpan(_start.._end);

    public static SpanList Of(IEnumerable<MessageSpan> spans)
    {
        var list = new SpanList();
        foreach (MessageSpan span in spans)
            list.Add(span);
        return list;
    }

    public static SpanList Decode(byte[] encoded)
    {
        var list = new SpanList { _bytes = encoded, _end = encoded.Length };
        for (int offset = 0; offset < list._end; list.Count++)
            list.Read(ref offset, ref list._lastAdded);
        return list;
    }

    public void Add(in MessageSpan span)
    {
        Fields fields = When(span.Record.Origin != _lastAdded.Record.Origin, Fields.Origin)
            | When(span.SeriesOffset != 0, Fields.SeriesOffset)
            | When(span.Count != 1, Fields.Count)
            | When(span.Selection is not null, span.Selection == Selection.All ? Fields.AllSeries : Fields.Selection)
            | When(span.ExpiresAt != 0, Fields.ExpiresAt)
            | When(span.Skip != 0, Fields.Skip)
            | When(span.Retained, Fields.Retained)
            | When(span.History is not null, Fields.History);

        var writer = new MessagePackWriter(this);
        writer.Write((int)fields);
        if (Has(fields, Fields.Origin))
            writer.Write(span.Record.Origin);
        writer.Write(span.Record.Position - _lastAdded.Record.Position);
        if (Has(fields, Fields.SeriesOffset))
            writer.Write(span.SeriesOffset);
        if (Has(fields, Fields.Skip))
            writer.Write(span.Skip);
        if (Has(fields, Fields.Count))
            writer.Write(span.Count);
        writer.Write(span.Bytes);
        if (Has(fields, Fields.ExpiresAt))
            writer.Write(span.ExpiresAt - _lastAdded.ExpiresAt);
        if (Has(fields, Fields.History))
            writer.Write(span.History);
        if (Has(fields, Fields.Selection))
            span.Selection!.Write(ref writer);
        writer.Flush();

        _lastAdded = _lastAdded.After(span);
        Count++;
    }

    public MessageSpan RemoveFirst()
    {
        Count--;
        return Read(ref _start, ref _lastRemoved);
    }

    public IEnumerable<MessageSpan> Items()
    {
        Baseline previous = _lastRemoved;
        for (int offset = _start; offset < _end;)
            yield return Read(ref offset, ref previous);
    }

    void IBufferWriter<byte>.Advance(int count) => _end += count;

    Memory<byte> IBufferWriter<byte>.GetMemory(int sizeHint) => MakeRoom(sizeHint).AsMemory(_end);

    Span<byte> IBufferWriter<byte>.GetSpan(int sizeHint) => MakeRoom(sizeHint).AsSpan(_end);

    private static Fields When(bool isPresent, Fields field) => isPresent ? field : Fields.None;

    // HasFlag allocates until the caller is optimized, and a crowd calls this millions of times by then.
    private static bool Has(Fields fields, Fields field) => (fields & field) != 0;

    private byte[] MakeRoom(int bytes)
    {
        int needed = _end + Math.Max(1, bytes);
        if (needed > _bytes.Length)
            Array.Resize(ref _bytes, Math.Max(needed, 32 + (_bytes.Length * 3 / 2)));
        return _bytes;
    }

    private MessageSpan Read(ref int offset, ref Baseline previous)
    {
        var reader = new MessagePackReader(_bytes.AsMemory(offset.._end));
        var fields = (Fields)reader.ReadInt32();
        ulong origin = Has(fields, Fields.Origin) ? reader.ReadUInt64() : previous.Record.Origin;
        var span = new MessageSpan(
            new LogPosition(origin, previous.Record.Position + reader.ReadInt64()),
            Has(fields, Fields.SeriesOffset) ? reader.ReadInt32() : 0,
            Has(fields, Fields.Skip) ? reader.ReadInt32() : 0,
            Has(fields, Fields.Count) ? reader.ReadInt32() : 1,
            reader.ReadInt32(),
            Has(fields, Fields.ExpiresAt) ? previous.ExpiresAt + reader.ReadInt64() : 0,
            Has(fields, Fields.Retained),
            Has(fields, Fields.History) ? MessageSpan.ReadBytes(ref reader) : null,
            Has(fields, Fields.Selection) ? Selection.Read(ref reader) : Has(fields, Fields.AllSeries) ? Selection.All : null);
        offset += (int)reader.Consumed;
        previous = previous.After(span);
        return span;
    }

    private readonly record struct Baseline(LogPosition Record, long ExpiresAt)
    {
        public Baseline After(in MessageSpan span) => new(span.Record, span.ExpiresAt == 0 ? ExpiresAt : span.ExpiresAt);
    }
}
