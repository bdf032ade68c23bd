using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using MessagePack;

namespace HarakaMQ.Broker.Queues;

/// <summary>
/// The middles of long backlogs, a page at a time, in a log of their own. Replay rebuilds it, so only checkpoints sync it.
/// </summary>
internal sealed class BacklogPages(SegmentLog log, int pageSpans)
{
    private readonly LogReader _reader = log.CreateReader(readAheadBytes: 0);
    private readonly PackBuffer _buffer = new();

    public int PageSpans => pageSpans;

    public SegmentUse Use { get; } = new();

    public static void Read(PackBuffer buffer, ReadOnlySpan<byte> page, Deque<MessageSpan> spans)
    {
        try
        {
            MessagePackReader reader = buffer.Open(page, out int fields);
            for (; fields > 0; fields -= MessageSpan.Fields)
                spans.Add(MessageSpan.Read(ref reader));
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            throw new MalformedRecordException("The index", error);
        }
    }

    /// <summary>Moves the spans to a page, and returns its position.</summary>
    public long Store(Deque<MessageSpan> spans)
    {
        MessagePackWriter writer = _buffer.Begin(spans.Count * MessageSpan.Fields);
        while (spans.Count > 0)
            spans.RemoveFirst().Write(ref writer);

        long position = log.Append(_buffer.End(ref writer));
        Use.Retain(new LogPosition(0, position), 1);
        return position;
    }

    public IEnumerable<MessageSpan> Peek(long position)
    {
        var spans = new Deque<MessageSpan>();
        Read(_buffer, _reader.Read(position), spans);
        return spans.Items();
    }

    /// <summary>Moves a page's spans back to memory.</summary>
    public void Load(long position, Deque<MessageSpan> spans)
    {
        Read(_buffer, _reader.Read(position), spans);
        Use.Release(new LogPosition(0, position), 1);
    }
}
