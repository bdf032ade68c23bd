using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Messages that were given out and are not settled yet.</summary>
/// <param name="Offset">The first one's place in the queue.</param>
/// <param name="Span">Where they are in the log.</param>
/// <param name="DeliveryCount">How often they have been given out.</param>
/// <param name="Holder">Who has them now. Null if they came back and wait to be given out again.</param>
/// <param name="Sequence">The first one's place among all that its holder was given.</param>
internal readonly record struct Delivery(long Offset, MessageSpan Span, int DeliveryCount, Consumer? Holder, long Sequence = 0)
{
    /// <summary>In a group, the partition that they came from.</summary>
    public Partition? Partition { get; init; }

    public long End => Offset + Span.Count;
}

/// <summary>
/// A queue's deliveries by offset, and the counts that follow from them. Consumers settle in any order, so the entries are in short
/// blocks, and a change moves few of them.
/// </summary>
internal sealed class DeliveryTable(DeliveryBudget budget)
{
    private const int BlockEntries = 64;

    // Only a table's sole block may be empty. It is kept, because most tables empty and fill all the time.
    private readonly Deque<Deque<Delivery>> _blocks = new();

    // No returned message has a lower offset.
    private long _returnedFrom;

    public long Held { get; private set; }

    public long Returned { get; private set; }

    public long ReturnedBytes { get; private set; }

    public long Bytes { get; private set; }

    public IEnumerable<Delivery> Unsettled => _blocks.Items().SelectMany(block => block.Items());

    private bool IsEmpty => Held + Returned == 0;

    /// <summary>Adds a delivery after all others.</summary>
    public void Add(in Delivery delivery)
    {
        Invariant.Assert(IsEmpty || _blocks.Last.Last.End <= delivery.Offset, "No offset is given to two messages.");
        if (_blocks.Count == 0 || _blocks.Last.Count == BlockEntries)
            _blocks.Add(new Deque<Delivery>());
        _blocks.Last.Add(delivery);
        Enter(delivery);
    }

    /// <summary>Finds the first entry that has a message at or after <paramref name="offset"/>.</summary>
    public bool TryFind(long offset, out Delivery delivery)
    {
        (int block, int index) = Locate(offset);
        delivery = block < _blocks.Count ? _blocks[block][index] : default;
        return block < _blocks.Count;
    }

    /// <summary>The same among the entries of one holder, or with null among the returned ones.</summary>
    public bool TryFind(long offset, Consumer? holder, out Delivery delivery)
    {
        for ((int block, int index) = Locate(offset); block < _blocks.Count; block++, index = 0)
        {
            for (Deque<Delivery> entries = _blocks[block]; index < entries.Count; index++)
            {
                if (entries[index].Holder != holder)
                    continue;
                delivery = entries[index];
                return true;
            }
        }

        delivery = default;
        return false;
    }

    /// <summary>The returned entry with the lowest offset. There must be one.</summary>
    public Delivery FirstReturned()
    {
        bool isFound = TryFind(_returnedFrom, holder: null, out Delivery first);
        Invariant.Assert(isFound, "A queue counts only the returned messages that it has.");
        _returnedFrom = first.Offset;
        return first;
    }

    /// <summary>Puts an entry in the place of the one with its offset.</summary>
    public void Replace(in Delivery delivery)
    {
        (int block, int index) = Locate(delivery.Offset);
        Delivery old = _blocks[block][index];
        Invariant.Assert(old.Offset == delivery.Offset && old.End == delivery.End, "A settled message never comes back.");
        _blocks[block][index] = delivery;
        Enter(delivery);
        Leave(old);
    }

    public void Remove(in Delivery delivery)
    {
        (int block, int index) = Locate(delivery.Offset);
        Invariant.Assert(_blocks[block][index].Offset == delivery.Offset, "A message is settled once.");
        _blocks[block].RemoveAt(index);
        Leave(delivery);
        Shrink(block);
    }

    /// <summary>Makes an entry begin at the offset <paramref name="at"/>, if one holds that offset and an earlier one.</summary>
    public void Split(long at)
    {
        (int block, int index) = Locate(at);
        if (block == _blocks.Count || _blocks[block][index].Offset >= at)
            return;

        Delivery whole = _blocks[block][index];
        int count = (int)(at - whole.Offset);
        Delivery first = whole with { Span = whole.Span.First(count) };
        Delivery rest = whole with { Offset = at, Span = whole.Span.After(count), Sequence = whole.Sequence + count };
        _blocks[block][index] = first;
        if (_blocks[block].Count == BlockEntries)
        {
            _blocks.Insert(block, new Deque<Delivery>());
            Move(_blocks[block + 1], _blocks[block], BlockEntries / 2);
            (block, index) = Locate(whole.Offset);
        }

        _blocks[block].Insert(index + 1, rest);
        Enter(first);
        Enter(rest);
        Leave(whole);
    }

    private static void Move(Deque<Delivery> from, Deque<Delivery> to, int count)
    {
        for (; count > 0; count--)
            to.Add(from.RemoveFirst());
    }

    // The place of the first entry that ends after an offset, or the block after the last.
    private (int Block, int Index) Locate(long offset)
    {
        if (IsEmpty || _blocks.Last.Last.End <= offset)
            return (_blocks.Count, 0);

        int block = 0;
        for (int high = _blocks.Count - 1; block < high;)
        {
            int middle = (block + high) / 2;
            (block, high) = _blocks[middle].Last.End > offset ? (block, middle) : (middle + 1, high);
        }

        Deque<Delivery> entries = _blocks[block];
        int index = 0;
        for (int high = entries.Count - 1; index < high;)
        {
            int middle = (index + high) / 2;
            (index, high) = entries[middle].End > offset ? (index, middle) : (middle + 1, high);
        }

        return (block, index);
    }

    // Joins neighbours that are mostly empty, so that memory follows the entries.
    private void Shrink(int block)
    {
        if (_blocks[block].Count == 0)
        {
            if (_blocks.Count > 1)
                _blocks.RemoveAt(block);
        }
        else if (block > 0 && _blocks[block - 1].Count + _blocks[block].Count <= BlockEntries / 2)
        {
            Move(_blocks[block], _blocks[block - 1], _blocks[block].Count);
            _blocks.RemoveAt(block);
        }
    }

    private void Enter(in Delivery delivery)
    {
        budget.Used++;
        Bytes += delivery.Span.Bytes;
        delivery.Holder?.Hold(delivery);
        delivery.Partition?.Enter(delivery);
        if (delivery.Holder is not null)
        {
            Held += delivery.Span.Count;
            return;
        }

        _returnedFrom = Returned == 0 ? delivery.Offset : Math.Min(_returnedFrom, delivery.Offset);
        Returned += delivery.Span.Count;
        ReturnedBytes += delivery.Span.Bytes;
    }

    private void Leave(in Delivery delivery)
    {
        budget.Used--;
        Bytes -= delivery.Span.Bytes;
        delivery.Holder?.Drop(delivery);
        delivery.Partition?.Leave(delivery);
        if (delivery.Holder is null)
            (Returned, ReturnedBytes) = (Returned - delivery.Span.Count, ReturnedBytes - delivery.Span.Bytes);
        else
            Held -= delivery.Span.Count;
        Invariant.Assert(Held >= 0 && Returned >= 0, "A queue counts each delivery as either held or returned.");
    }
}
