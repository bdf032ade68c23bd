using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Messages that were given out and are not settled yet.</summary>
/// <param name="Offset">The first one's place in the queue.</param>
/// <param name="Span">Where they are in the log.</param>
/// <param name="DeliveryCount">How often they have been given out.</param>
/// <param name="Holder">Who has them now. Null if they came back and wait to be given out again.</param>
/// <param name="Sequence">The first one's place among all that its holder was given.</param>
/// <param name="IsSettled">Marks an entry that only keeps a place in the table.</param>
internal readonly record struct Delivery(
    long Offset, MessageSpan Span, int DeliveryCount, Consumer? Holder, long Sequence = 0, bool IsSettled = false)
{
    public long End => Offset + Span.Count;
}

/// <summary>
/// A queue's deliveries by offset, and the counts that follow from them. Credit bounds it, so it is all in memory. Competing
/// consumers settle from the middle, so entries are marked there and cleared away in bulk by <see cref="Tidy"/>.
/// </summary>
internal sealed class DeliveryTable
{
    private Deque<Delivery> _entries = new();
    private int _settled;

    // No returned message has a lower offset.
    private long _returnedFrom;

    /// <summary>The number of entries, settled ones included.</summary>
    public int Count => _entries.Count;

    public long Held { get; private set; }

    public long Returned { get; private set; }

    public IEnumerable<Delivery> Unsettled => _entries.Items().Where(delivery => !delivery.IsSettled);

    public ref readonly Delivery this[int index] => ref _entries[index];

    /// <summary>Adds a delivery after all others.</summary>
    public void Add(in Delivery delivery)
    {
        Invariant.Assert(_entries.Count == 0 || _entries.Last.End <= delivery.Offset, "No offset is given to two messages.");
        _entries.Add(delivery);
        Enter(delivery);
    }

    public void Replace(int index, in Delivery delivery)
    {
        Delivery old = _entries[index];
        Invariant.Assert(!old.IsSettled, "A settled message never comes back.");
        if (delivery.IsSettled)
            _settled++;
        else
            Enter(delivery);
        _entries[index] = delivery;

        old.Holder?.Drop(old.Span);
        if (old.Holder is null)
            Returned -= old.Span.Count;
        else
            Held -= old.Span.Count;
        Invariant.Assert(Held >= 0 && Returned >= 0, "A queue counts each delivery as either held or returned.");
    }

    /// <summary>The index of the returned entry with the lowest offset. There must be one.</summary>
    public int FirstReturned()
    {
        int index = FirstEndingAfter(_returnedFrom);
        while (_entries[index] is not { Holder: null, IsSettled: false })
            index++;
        _returnedFrom = _entries[index].Offset;
        return index;
    }

    /// <summary>The index of the first entry that has a message at or after <paramref name="offset"/>.</summary>
    public int FirstEndingAfter(long offset)
    {
        int low = 0;
        for (int high = _entries.Count; low < high;)
        {
            int middle = (low + high) / 2;
            if (_entries[middle].End > offset)
                high = middle;
            else
                low = middle + 1;
        }

        return low;
    }

    /// <summary>Makes an entry end before the offset <paramref name="at"/>, if it holds that offset and an earlier one.</summary>
    public bool Split(int index, long at)
    {
        Delivery whole = _entries[index];
        if (at <= whole.Offset || at >= whole.End || whole.IsSettled)
            return false;

        int count = (int)(at - whole.Offset);
        _entries[index] = whole with { Span = whole.Span.First(count) };
        _entries.Insert(index + 1, whole with { Offset = at, Span = whole.Span.After(count), Sequence = whole.Sequence + count });
        return true;
    }

    /// <summary>Removes settled entries. This changes the indexes of the others.</summary>
    public void Tidy()
    {
        for (; _entries.Count > 0 && _entries[0].IsSettled; _settled--)
            _entries.RemoveFirst();
        if (_settled <= 16 + (_entries.Count / 2))
            return;

        var kept = new Deque<Delivery>();
        foreach (Delivery delivery in Unsettled)
            kept.Add(delivery);
        _entries = kept;
        _settled = 0;
    }

    private void Enter(in Delivery delivery)
    {
        delivery.Holder?.Hold(delivery.Span);
        if (delivery.Holder is not null)
        {
            Held += delivery.Span.Count;
            return;
        }

        Returned += delivery.Span.Count;
        _returnedFrom = Math.Min(_returnedFrom, delivery.Offset);
    }
}
