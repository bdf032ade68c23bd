using System.Diagnostics.CodeAnalysis;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using MessagePack;

namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// The middles of long backlogs, a page at a time, in a log of their own. Replay rebuilds it, so only checkpoints sync it.
/// </summary>
internal sealed class BacklogPages(SegmentLog log, RecordCache cache, int pageSpans)
{
    // Each sleeping subscriber has up to two pages in memory.
    private const int PageBytes = 1024;

    // Begins a page that is a SpanList. One of version 1 begins as a MessagePack array does.
    private const byte ListMark = 2;

    private readonly PackBuffer _buffer = new();

    public SegmentUse Use { get; } = new();

    /// <summary>The size of all pages that this run has stored.</summary>
    public long StoredBytes { get; private set; }

    public static SpanList Read(PackBuffer buffer, ReadOnlySpan<byte> page)
    {
        try
        {
            if (page is [ListMark, .. var encoded])
                return SpanList.Decode(encoded.ToArray());

            var spans = new SpanList();
            MessagePackReader reader = buffer.Open(page, out int fields);
            for (; fields > 0; fields -= MessageSpan.Fields)
                spans.Add(MessageSpan.Read(ref reader));
            return spans;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            throw new MalformedRecordException("The index", error);
        }
    }

    public bool IsFull(SpanList spans) => spans.Count >= pageSpans || spans.Encoded.Length >= PageBytes;

    /// <summary>Writes a page of a list from which nothing was removed, and returns its position.</summary>
    public long Store(SpanList spans, MachineVersion version)
    {
        long bytesBefore = log.Bytes;
        long position = version.IndexesBundles ? log.Append([ListMark], spans.Encoded) : log.Append(WriteAsVersion1(spans));
        StoredBytes += log.Bytes - bytesBefore;
        Use.Retain(new LogPosition(0, position), 1);
        return position;
    }

    /// <summary>Reads a page, and keeps it. False while it is being loaded.</summary>
    public bool TryPeek(long position, Action? waiter, [NotNullWhen(true)] out SpanList? spans)
    {
        spans = cache.TryRead(log, position, waiter, out ReadOnlySpan<byte> page) ? Read(_buffer, page) : null;
        return spans is not null;
    }

    /// <summary>Moves a page's spans back to memory. False while it is being loaded.</summary>
    public bool TryTake(long position, [NotNullWhen(true)] out SpanList? spans)
    {
        if (!TryPeek(position, waiter: null, out spans))
            return false;

        Use.Release(new LogPosition(0, position), 1);
        return true;
    }

    private ReadOnlySpan<byte> WriteAsVersion1(SpanList spans)
    {
        MessagePackWriter writer = _buffer.Begin(spans.Count * MessageSpan.Fields);
        foreach (MessageSpan span in spans.Items())
            span.Write(ref writer);
        return _buffer.End(ref writer);
    }
}
