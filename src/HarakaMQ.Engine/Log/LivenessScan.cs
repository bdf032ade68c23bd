using System.Collections;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>Which of one old segment's records the state refers to. It may name a few too many, and never too few.</summary>
internal sealed class LiveRecords(SegmentLog log, int number)
{
    private const int GrainBytes = 64;

    private readonly BitArray _grains = new((LogFormat.OffsetOf(log.EndOf(number)!.Value) / GrainBytes) + 1);

    // The live bytes that will expire, and when the last of them do, by the binary logarithm of the time that they have left.
    private readonly (long Bytes, long At)[] _expiring = new (long, long)[64];

    public SegmentLog Log => log;

    public int Number => number;

    /// <summary>An estimate of the live records' size, which tends to be low.</summary>
    public long Bytes { get; private set; }

    /// <summary>The log time by which about half of it will have expired, or null.</summary>
    public long? HalfExpiresAt
    {
        get
        {
            long expired = 0;
            foreach ((long bytes, long at) in _expiring)
            {
                if (bytes > 0 && 2 * (expired += bytes) >= Bytes)
                    return at;
            }

            return null;
        }
    }

    public bool Includes(int offset) => _grains[offset / GrainBytes];

    /// <param name="offset">The record.</param>
    /// <param name="bytes">How much of it is referred to.</param>
    /// <param name="expiresAt">The log time after which this reference keeps nothing, or zero.</param>
    /// <param name="time">The log time.</param>
    public void Add(int offset, int bytes, long expiresAt, long time)
    {
        if (Includes(offset) || (expiresAt != 0 && expiresAt < time))
            return;

        _grains[offset / GrainBytes] = true;
        Bytes += bytes + GrainBytes;
        if (expiresAt == 0)
            return;

        ref (long Bytes, long At) bucket = ref _expiring[long.Log2(expiresAt - time)];
        bucket = (bucket.Bytes + bytes + GrainBytes, Math.Max(bucket.At, expiresAt));
    }
}

/// <summary>
/// Follows every reference of the state as it is now, to find what is live in some old segments. No new reference can lead into
/// those, so the answer holds for every later state. What has expired in a backlog is dead, though its queue drops it only at the head.
/// </summary>
internal sealed class LivenessScan
{
    private readonly Dictionary<(SegmentLog Log, int Number), LiveRecords> _segments;
    private readonly Dictionary<ulong, SegmentLog> _logs;
    private readonly List<(long Position, bool DiscardsExpired)> _pages = [];
    private readonly SegmentLog _index;
    private long _time;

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
        _time = state.Time;
        foreach (MessageSpan span in state.SpansOutsideBacklogs())
            Add(span, mayExpire: false);
        foreach (SmartQueue queue in state.Queues.Values.Where(queue => queue.Ready > 0 || queue.History is not null))
        {
            foreach (Backlog backlog in queue.Backlogs)
            {
                foreach (MessageSpan span in backlog.Head.Concat(backlog.Tail))
                    Add(span, queue.DiscardsExpired);
                _pages.AddRange(backlog.Pages.Items().Select(page => (page, queue.DiscardsExpired)));
            }
        }
    }

    /// <summary>May run on another thread, while no segment is deleted that the state needed at the start.</summary>
    public void ReadPages()
    {
        _pages.Sort();
        using SegmentSet files = _index.OpenAgain(_pages.Select(page => LogFormat.SegmentOf(page.Position)).Distinct());
        var reader = new LogReader(files, readAheadBytes: 64 * 1024);
        var buffer = new PackBuffer();
        foreach ((long position, bool discardsExpired) in _pages)
        {
            ReadOnlySpan<byte> page = reader.Read(position);
            Add(_index, position, page.Length, expiresAt: 0);
            foreach (MessageSpan span in BacklogPages.Read(buffer, page).Items())
                Add(span, discardsExpired);
        }
    }

    private void Add(in MessageSpan span, bool mayExpire) =>
        Add(_logs[span.Record.Origin], span.Record.Position, span.Bytes, mayExpire ? span.ExpiresAt : 0);

    private void Add(SegmentLog log, long position, int bytes, long expiresAt) =>
        _segments.GetValueOrDefault((log, LogFormat.SegmentOf(position)))?.Add(LogFormat.OffsetOf(position), bytes, expiresAt, _time);
}
