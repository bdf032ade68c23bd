using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>Joins spans of one series each, all of one record and in its order, into one span.</summary>
internal sealed class SpanBuilder
{
    private readonly List<int> _indexes = [];
    private MessageSpan _whole;
    private long _firstExpiry;
    private long _lastExpiry;

    public bool IsEmpty => _indexes.Count == 0;

    /// <param name="index">The series' place among those of its bundle.</param>
    /// <param name="part">Its messages. Only the first part may begin within its series, and only the last end there.</param>
    public void Add(int index, in MessageSpan part)
    {
        Invariant.Assert(IsEmpty || (part.Record == _whole.Record && part.Skip == 0 && index > _indexes[^1]), "Parts follow each other.");
        long expiry = part.ExpiresAt == 0 ? long.MaxValue : part.ExpiresAt;
        _firstExpiry = IsEmpty ? expiry : Math.Min(_firstExpiry, expiry);
        _lastExpiry = IsEmpty ? expiry : Math.Max(_lastExpiry, expiry);
        _whole = IsEmpty ? part : _whole with { Count = _whole.Count + part.Count, Bytes = _whole.Bytes + part.Bytes };
        _indexes.Add(index);
    }

    /// <summary>Returns the span, and starts a new one.</summary>
    /// <param name="publishedAt">The log time from which the parts' lifetimes count.</param>
    public MessageSpan Take(long publishedAt)
    {
        MessageSpan whole = _indexes.Count == 1
            ? _whole
            : _whole with { ExpiresAt = _lastExpiry == long.MaxValue ? 0 : _lastExpiry, Selection = Select(publishedAt) };
        _indexes.Clear();
        return whole;
    }

    private Selection Select(long publishedAt)
    {
        int first = _indexes[0];
        int range = _indexes[^1] - first + 1;
        byte[] bits = range == _indexes.Count ? [] : new byte[(range + 7) / 8];
        for (int part = 0; bits.Length > 0 && part < _indexes.Count; part++)
            bits[(_indexes[part] - first) / 8] |= (byte)(1 << ((_indexes[part] - first) % 8));

        return _firstExpiry != _lastExpiry ? new Selection(bits, publishedAt, _firstExpiry)
            : bits.Length > 0 ? new Selection(bits)
            : Selection.All;
    }
}
