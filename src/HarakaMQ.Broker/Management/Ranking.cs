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
/// and sorting need no lock.
/// </summary>
internal sealed class Ranking<T>(Func<T, string> nameOf) : IDisposable
{
    // Borrowed, and too small for the large-object heap: garbage brings on full collections, which briefly double a fleet's memory.
    private const int BlockEntries = 2048;

    private readonly List<(T Item, double Key)[]> _blocks = [];

    public int Count { get; private set; }

    public ref (T Item, double Key) this[int index] => ref _blocks[index / BlockEntries][index % BlockEntries];

    public void Add(T item, double key)
    {
        if (Count == _blocks.Count * BlockEntries)
            _blocks.Add(ArrayPool<(T, double)>.Shared.Rent(BlockEntries));
        this[Count++] = (item, key);
    }

    public void Keep(Func<T, bool> isWanted)
    {
        int kept = 0;
        for (int index = 0; index < Count; index++)
        {
            if (isWanted(this[index].Item))
                this[kept++] = this[index];
        }

        Count = kept;
    }

    public T[] Select(PageQuery query)
    {
        // The best so far, with the worst of them on top.
        int wanted = (int)Math.Min(Count, (long)query.Offset + query.Limit);
        var best = new PriorityQueue<int, int>(
            wanted, Comparer<int>.Create((left, right) => Compare(right, left, query.Reverse)));
        for (int index = 0; index < Count; index++)
        {
            if (best.Count < wanted)
                best.Enqueue(index, index);
            else
                best.EnqueueDequeue(index, index);
        }

        var page = new T[Math.Max(0, wanted - query.Offset)];
        for (int row = page.Length - 1; row >= 0; row--)
            page[row] = this[best.Dequeue()].Item;
        return page;
    }

    public void Dispose() => _blocks.ForEach(block => ArrayPool<(T, double)>.Shared.Return(block, clearArray: true));

    // A key of NaN stands for an empty value, which comes last in either direction.
    private int Compare(int left, int right, bool isReversed)
    {
        (double leftKey, double rightKey) = (this[left].Key, this[right].Key);
        if (double.IsNaN(leftKey) != double.IsNaN(rightKey))
            return double.IsNaN(leftKey) ? 1 : -1;

        int order = rightKey.CompareTo(leftKey);
        order = order != 0 ? order : NaturalOrder.Compare(nameOf(this[left].Item), nameOf(this[right].Item));
        return isReversed ? -order : order;
    }
}
