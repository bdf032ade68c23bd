namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The numbers from <paramref name="Start"/> up to but not including <paramref name="End"/>.</summary>
internal readonly record struct Interval(long Start, long End)
{
    public long Length => End - Start;
}

/// <summary>A set of numbers kept as sorted intervals that do not touch.</summary>
internal sealed class RangeSet
{
    private readonly List<Interval> _intervals = [];

    public int Count => _intervals.Count;

    public Interval this[int index] => _intervals[index];

    public bool Contains(long number) => FirstEndingAfter(number) is var index && index < Count && _intervals[index].Start <= number;

    public void Add(long start, long end)
    {
        if (start >= end)
            return;

        int first = FirstEndingAfter(start - 1);
        int last = first;
        for (; last < Count && _intervals[last].Start <= end; last++)
            (start, end) = (Math.Min(start, _intervals[last].Start), Math.Max(end, _intervals[last].End));

        if (last == first)
        {
            _intervals.Insert(first, new Interval(start, end));
            return;
        }

        _intervals[first] = new Interval(start, end);
        _intervals.RemoveRange(first + 1, last - first - 1);
    }

    public void Remove(long start, long end)
    {
        for (int index = FirstEndingAfter(start); start < end && index < Count && _intervals[index].Start < end;)
        {
            Interval hit = _intervals[index];
            _intervals.RemoveAt(index);
            if (hit.Start < start)
                _intervals.Insert(index++, hit with { End = start });
            if (hit.End > end)
                _intervals.Insert(index++, hit with { Start = end });
        }
    }

    private int FirstEndingAfter(long number)
    {
        int low = 0;
        for (int high = Count; low < high;)
        {
            int middle = (low + high) / 2;
            (low, high) = _intervals[middle].End > number ? (low, middle) : (middle + 1, high);
        }

        return low;
    }
}
