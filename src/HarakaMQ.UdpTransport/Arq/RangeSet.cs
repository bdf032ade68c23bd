namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The numbers from <paramref name="Start"/> up to but not including <paramref name="End"/>.</summary>
internal readonly record struct Interval(long Start, long End)
{
    public long Length => End - Start;
}

/// <summary>A set of numbers kept as sorted intervals that do not touch.</summary>
internal sealed class RangeSet
{
    // Not a list: a session has ten of these, and most stay empty.
    private Interval[] _intervals = [];

    public int Count { get; private set; }

    public Interval this[int index] => _intervals[index];

    public bool Contains(long number) => FirstEndingAfter(number) is var index && index < Count && _intervals[index].Start <= number;

    /// <summary>Whether all of its numbers lie in that interval.</summary>
    public bool IsWithin(long start, long end) => Count == 0 || (_intervals[0].Start >= start && _intervals[Count - 1].End <= end);

    public void Add(long start, long end)
    {
        if (start >= end)
            return;

        int first = FirstEndingAfter(start - 1);
        int last = first;
        for (; last < Count && _intervals[last].Start <= end; last++)
        {
            start = Math.Min(start, _intervals[last].Start);
            end = Math.Max(end, _intervals[last].End);
        }

        Replace(first, last, [new Interval(start, end)]);
    }

    public void Remove(long start, long end)
    {
        int first = FirstEndingAfter(start);
        int last = first;
        while (start < end && last < Count && _intervals[last].Start < end)
            last++;
        if (last == first)
            return;

        // What sticks out on either side of the removed interval stays.
        ReadOnlySpan<Interval> edges = [_intervals[first] with { End = start }, _intervals[last - 1] with { Start = end }];
        Replace(first, last, edges[(edges[0].Length > 0 ? 0 : 1)..(edges[1].Length > 0 ? 2 : 1)]);
    }

    private void Replace(int first, int last, ReadOnlySpan<Interval> with)
    {
        int count = Count - (last - first) + with.Length;
        if (count > _intervals.Length)
            Array.Resize(ref _intervals, Math.Max(count, 2 * _intervals.Length));
        if (count != Count)
            _intervals.AsSpan(last..Count).CopyTo(_intervals.AsSpan(first + with.Length));
        with.CopyTo(_intervals.AsSpan(first));
        Count = count;
    }

    private int FirstEndingAfter(long number)
    {
        int low = 0;
        for (int high = Count; low < high;)
        {
            int middle = (low + high) / 2;
            if (_intervals[middle].End > number)
                high = middle;
            else
                low = middle + 1;
        }

        return low;
    }
}
