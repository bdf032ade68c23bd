using System.Collections;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>Which of one old segment's records the state refers to. It may name a few too many, and never too few.</summary>
internal sealed class LiveRecords(SegmentLog log, int number)
{
    private const int GrainBytes = 64;

    private readonly BitArray _grains = new((LogFormat.OffsetOf(log.EndOf(number)!.Value) / GrainBytes) + 1);

    public SegmentLog Log => log;

    public int Number => number;

    /// <summary>An estimate of the live records' size, which tends to be low.</summary>
    public long Bytes { get; private set; }

    public bool Includes(int offset) => _grains[offset / GrainBytes];

    public void Add(int offset, int bytes)
    {
        Bytes += Includes(offset) ? 0 : bytes + GrainBytes;
        _grains[offset / GrainBytes] = true;
    }
}

/// <summary>
/// Follows every reference of the state as it is now, to find what is live in some old segments. No new reference can lead into
/// those, so the answer holds for every later state.
/// </summary>
internal sealed class LivenessScan
{
    private readonly Dictionary<(SegmentLog Log, int Number), LiveRecords> _segments;
    private readonly Dictionary<ulong, SegmentLog> _logs;
    private readonly List<long> _pages = [];
    private readonly SegmentLog _index;

    public LivenessScan(LogSet logs, IEnumerable<LiveRecords> segments)
    {
        _segments = segments.ToDictionary(segment => (segment.Log, segment.Number));
        _logs = logs.All.ToDictionary(member => member.Origin, member => member.Log);
        _index = logs.Index;
    }

    public IEnumerable<LiveRecords> Segments => _segments.Values;

    /// <summary>May run on another thread, while no cut is applied.</summary>
    public void ReadState(BrokerState state)
    {
        foreach (MessageSpan span in state.SpansInMemory())
            Add(span);
        foreach (SmartQueue queue in state.Queues.Values)
            _pages.AddRange(queue.Backlog.Pages.Items());
    }

    /// <summary>May run on another thread, while no segment is deleted that the state needed at the start.</summary>
    public void ReadPages()
    {
        _pages.Sort();
        using SegmentSet files = _index.OpenAgain(_pages.Select(LogFormat.SegmentOf).Distinct());
        var reader = new LogReader(files, readAheadBytes: 64 * 1024);
        var buffer = new PackBuffer();
        var spans = new Deque<MessageSpan>();
        foreach (long position in _pages)
        {
            ReadOnlySpan<byte> page = reader.Read(position);
            Add(_index, position, page.Length);
            BacklogPages.Read(buffer, page, spans);
            while (spans.Count > 0)
                Add(spans.RemoveFirst());
        }
    }

    private void Add(in MessageSpan span) => Add(_logs[span.Record.Origin], span.Record.Position, span.Bytes);

    private void Add(SegmentLog log, long position, int bytes) =>
        _segments.GetValueOrDefault((log, LogFormat.SegmentOf(position)))?.Add(LogFormat.OffsetOf(position), bytes);
}
