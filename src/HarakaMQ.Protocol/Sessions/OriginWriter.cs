using System.Buffers;
using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>
/// Says where the messages on one lane come from. Neighbours in their run form a stretch, a publisher is named once and then by its
/// slot, and numbers and dates are differences. So a message by itself costs nothing.
/// </summary>
internal sealed class OriginWriter
{
    public const int MaxSlots = 256;

    /// <summary>The most that a batch adds, beside a few bytes for each gap in its numbers.</summary>
    public const int MaxStretchBytes = 48 + Limits.MaxNameBytes;
    public const int ChangesSlot = 1;
    public const int ChangesDate = 2;

    private readonly List<(ulong Run, string Publisher, long Next)> _slots = new(capacity: 1);
    private int _replaced;

    // What the reader has been told, and the stretch that it has yet to be.
    private (int Slot, long Date) _told = (-1, 0);
    private (int Slot, long Date, bool IsNew, long First, int Count) _open;

    /// <summary>Says whose the next messages are. Call <see cref="Add"/> at least once after it.</summary>
    /// <param name="to">Takes the stretches of one delivery.</param>
    /// <param name="publisher">The client's scoped name.</param>
    /// <param name="run">Its run.</param>
    /// <param name="date">When a broker took them, in milliseconds.</param>
    /// <param name="maxSlots">Past this many publishers, an earlier one is forgotten.</param>
    public void Begin(IBufferWriter<byte> to, ReadOnlySpan<char> publisher, ulong run, long date, int maxSlots)
    {
        int slot = _slots.Count > 0 && Holds(_open.Slot, publisher, run) ? _open.Slot : _slots.Count - 1;
        while (slot >= 0 && !Holds(slot, publisher, run))
            slot--;
        if ((slot, date) == (_open.Slot, _open.Date))
            return;

        End(to);
        bool isNew = slot < 0;
        if (isNew)
        {
            slot = _slots.Count < maxSlots ? _slots.Count : _replaced = (_replaced + 1) % _slots.Count;
            if (slot == _slots.Count)
                _slots.Add(default);
            _slots[slot] = (run, publisher.ToString(), 0);
        }

        _open = (slot, date, isNew, 0, 0);
    }

    public void Add(IBufferWriter<byte> to, long number)
    {
        if (number != _open.First + _open.Count)
        {
            End(to);
            _open.First = number;
        }

        _open.Count++;
    }

    /// <summary>Call at the end of each delivery.</summary>
    public void End(IBufferWriter<byte> to)
    {
        (int slot, long date, bool isNew, long first, int count) = _open;
        if (count == 0)
            return;

        (ulong run, string publisher, long next) = _slots[slot];
        bool changesSlot = isNew || slot != _told.Slot;
        var writer = new WireWriter(to.GetSpan(MaxStretchBytes));
        writer.WriteVarint(((long)count << 2) + (changesSlot ? ChangesSlot : 0) + (date != _told.Date ? ChangesDate : 0));
        if (changesSlot)
            writer.WriteVarint((2 * slot) + (isNew ? 1 : 0));
        if (isNew)
        {
            writer.WriteUInt64(run);
            writer.WritePrefixed(Encoding.UTF8.GetBytes(Scope.Label(publisher)));
        }

        writer.WriteVarint(ZigZag(first - next));
        if (date != _told.Date)
            writer.WriteVarint(ZigZag(date - _told.Date));
        to.Advance(writer.Length);

        _slots[slot] = (run, publisher, first + count);
        _told = (slot, date);
        _open = (slot, date, false, first + count, 0);
    }

    private static long ZigZag(long value) => (value << 1) ^ (value >> 63);

    private bool Holds(int slot, ReadOnlySpan<char> publisher, ulong run) =>
        _slots[slot].Run == run && publisher.SequenceEqual(_slots[slot].Publisher);
}
