using HarakaMQ.Protocol;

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
            stamp ??= log.Committed.TryReadNext(ref cursor, end, out _, out ReadOnlySpan<byte> next)
                ? LogRecord.Read(_buffer, next).Stamp
                : 0;
            _heads[index] = _heads[index] with { Stamp = stamp };
            if ((stamp.Value, log.Origin).CompareTo((_heads[earliest].Stamp!.Value, _heads[earliest].Log.Origin)) < 0)
                earliest = index;
        }

        return earliest;
    }

    private readonly record struct Head(MemberLog Log, long Cursor, long End, long? Stamp = null);
}
