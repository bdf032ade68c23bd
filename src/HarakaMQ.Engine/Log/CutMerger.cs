using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>Gives a cut's new records in the order of stamp, origin and position. No stamp can change the order within one log.</summary>
internal sealed class CutMerger(RecordCache cache)
{
    private readonly List<Head> _heads = [];
    private readonly PackBuffer _buffer = new();

    public bool IsEmpty => _heads.Count == 0;

    public void Add(MemberLog log, long from, long end)
    {
        long position = log.Log.SkipSegmentEnds(from, end);
        if (position < end)
            _heads.Add(new Head(log, position, end));
    }

    /// <summary>Takes the next record. False while one is being loaded.</summary>
    public bool TryTake(out LogPosition at, out ReadOnlySpan<byte> payload)
    {
        at = default;
        payload = default;
        if ((_heads.Count == 1 ? 0 : FindEarliest()) is not { } first)
            return false;

        (MemberLog log, long position, long end, _) = _heads[first];
        if (!cache.TryRead(log.Log, position, waiter: null, out payload))
            return false;

        at = new LogPosition(log.Origin, position);
        _heads.RemoveAt(first);
        Add(log, position + LogFormat.RecordHeaderBytes + payload.Length, end);
        return true;
    }

    private int? FindEarliest()
    {
        int earliest = 0;
        for (int index = 0; index < _heads.Count; index++)
        {
            Head head = _heads[index];
            if ((head.Stamp ?? PeekStamp(head)) is not { } stamp)
                return null;

            _heads[index] = head with { Stamp = stamp };
            if ((stamp, head.Log.Origin).CompareTo((_heads[earliest].Stamp!.Value, _heads[earliest].Log.Origin)) < 0)
                earliest = index;
        }

        return earliest;
    }

    // Reads only the record's start, so that large records of several logs are not all in memory at once. A damaged record sorts first, and
    // taking it fails.
    private long? PeekStamp(Head head) => cache.FindPart(head.Log.Log, head.Position, 0, waiter: null, out ReadOnlySpan<byte> start) switch
    {
        Lookup.Found => LogRecord.ReadStamp(_buffer, start[LogFormat.RecordHeaderBytes..]),
        Lookup.Missing => 0,
        _ => null,
    };

    private readonly record struct Head(MemberLog Log, long Position, long End, long? Stamp = null);
}
