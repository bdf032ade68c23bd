namespace HarakaMQ.Primitives;

/// <summary>A list that is cheap to change at both ends, and gives memory back when it empties.</summary>
internal sealed class Deque<T>
{
    private const int KeptCapacity = 256;

    private T[] _items = [];
    private int _head;

    public int Count { get; private set; }

    public ref T this[int index] => ref _items[(_head + index) & (_items.Length - 1)];

    public ref T Last => ref this[Count - 1];

    public void Add(in T item) => Insert(Count, item);

    public void Insert(int index, in T item)
    {
        if (Count == _items.Length)
            Grow();

        if (index < Count / 2)
        {
            _head = (_head - 1) & (_items.Length - 1);
            for (int i = 0; i < index; i++)
                this[i] = this[i + 1];
        }
        else
        {
            for (int i = Count; i > index; i--)
                this[i] = this[i - 1];
        }

        Count++;
        this[index] = item;
    }

    public T RemoveFirst()
    {
        T first = this[0];
        RemoveAt(0);
        return first;
    }

    public void RemoveAt(int index)
    {
        if (index <= Count / 2)
        {
            for (int i = index; i > 0; i--)
                this[i] = this[i - 1];
            this[0] = default!;
            _head = (_head + 1) & (_items.Length - 1);
        }
        else
        {
            for (int i = index; i < Count - 1; i++)
                this[i] = this[i + 1];
            Last = default!;
        }

        if (--Count == 0 && _items.Length > KeptCapacity)
            Clear();
    }

    public void Clear()
    {
        _items = [];
        _head = 0;
        Count = 0;
    }

    public IEnumerable<T> Items()
    {
        for (int index = 0; index < Count; index++)
            yield return this[index];
    }

    private void Grow()
    {
        var items = new T[Math.Max(2, 2 * _items.Length)];
        for (int index = 0; index < Count; index++)
            items[index] = this[index];
        _items = items;
        _head = 0;
    }
}
