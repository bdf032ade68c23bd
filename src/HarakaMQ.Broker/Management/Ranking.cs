using System.Buffers;

namespace HarakaMQ.Broker.Management;

/// <summary>Which part of a list is wanted.</summary>
/// <param name="Search">Text that names must contain.</param>
/// <param name="Sort">The column. Names ascend and numbers descend.</param>
/// <param name="Reverse">Turns that round.</param>
/// <param name="Offset">How many rows to pass over.</param>
/// <param name="Limit">How many to give.</param>
internal sealed record PageQuery(string Search, string Sort, bool Reverse, int Offset, int Limit)
{
    public const int MaxLimit = 200;
}

/// <summary>
/// A list's items with the number that each is sorted by. Only collecting them holds up the broker: names never change, so searching
/// and sorting need no lock. The array is borrowed, since a page that refreshes would otherwise fill the large-object heap.
/// </summary>
internal sealed class Ranking<T>(int capacity, Func<T, string> nameOf) : IDisposable
{
    private readonly (T Item, double Key)[] _entries = ArrayPool<(T, double)>.Shared.Rent(capacity);

    public int Count { get; private set; }

    public ref (T Item, double Key) this[int index] => ref _entries[index];

    public void Add(T item, double key) => _entries[Count++] = (item, key);

    public void Keep(Func<T, bool> isWanted)
    {
        int kept = 0;
        foreach ((T Item, double Key) entry in _entries.AsSpan(0, Count))
        {
            if (isWanted(entry.Item))
                _entries[kept++] = entry;
        }

        Count = kept;
    }

    public T[] Select(PageQuery query)
    {
        int direction = query.Reverse ? -1 : 1;
        _entries.AsSpan(0, Count).Sort((left, right) => direction * (left.Key != right.Key
            ? right.Key.CompareTo(left.Key)
            : string.CompareOrdinal(nameOf(left.Item), nameOf(right.Item))));
        return [.. _entries.Take(Count).Skip(query.Offset).Take(query.Limit).Select(entry => entry.Item)];
    }

    public void Dispose() => ArrayPool<(T, double)>.Shared.Return(_entries, clearArray: true);
}
