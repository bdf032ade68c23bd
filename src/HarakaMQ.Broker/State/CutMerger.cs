using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.State;

/// <summary>Gives a cut's new records in the order of stamp, origin and position. No stamp can change the order within one log.</summary>
internal sealed class CutMerger
{
    private readonly List<Head> _heads = [];
    private readonly PackBuffer _buffer = new();

    public void Add(MemberLog log, long from, long end)
    {
        if (from < end)
            _heads.Add(new Head(log, from, end));
    }

    /// <summary>The payload is valid until the next call.</summary>
    public bool TryTake(out LogPosition at, out ReadOnlySpan<byte> payload)
    {
        // A cut may have a large record in each log, and only one is needed at a time.
        if (_heads.Count > 1)
            _heads.ForEach(static head => head.Log.Committed.Trim());
        while (_heads.Count > 0)
        {
            int first = _heads.Count == 1 ? 0 : FindEarliest();
            (MemberLog log, long cursor, long end, _) = _heads[first];
            if (log.Committed.TryReadNext(ref cursor, end, out long position, out payload))
            {
                _heads[first] = new Head(log, cursor, end);
                at = new LogPosition(log.Origin, position);
                return true;
            }

            _heads.RemoveAt(first);
        }

        at = default;
        payload = default;
        return false;
    }

    private int FindEarliest()
    {
        int earliest = 0;
        for (int index = 0; index < _heads.Count; index++)
        {
            (MemberLog log, long cursor, long end, long? stamp) = _heads[index];
            stamp ??= PeekStamp(log.Committed, cursor, end);
            _heads[index] = _heads[index] with { Stamp = stamp };
            if ((stamp.Value, log.Origin).CompareTo((_heads[earliest].Stamp!.Value, _heads[earliest].Log.Origin)) < 0)
                earliest = index;
        }

        return earliest;
    }

    // Zero if there is none, or it is damaged, so that taking it comes next and finds that out.
    private long PeekStamp(LogReader reader, long cursor, long end) =>
        reader.SkipSegmentEnds(cursor, end) is var position && position < end
            && reader.TryPeek(position, LogRecord.MaxHeaderBytes, out _, out ReadOnlySpan<byte> start)
            ? LogRecord.ReadStamp(_buffer, start[LogFormat.RecordHeaderBytes..])
            : 0;

    private readonly record struct Head(MemberLog Log, long Cursor, long End, long? Stamp = null);
}
