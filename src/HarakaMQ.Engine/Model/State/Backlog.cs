using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A queue's messages that were never given out, oldest first. The two ends are in memory, and the middle is in pages.</summary>
internal sealed class Backlog(QueueContext context)
{
    /// <summary>About what a record takes in the log beside its messages.</summary>
    public const int EntryBytes = 64;

    private MessageSpan _oldest;
    private SpanList? _head;
    private SpanList? _tail;

    /// <summary>The oldest span. It has no messages until <see cref="TryLoadHead"/> has succeeded.</summary>
    public ref readonly MessageSpan Oldest => ref _oldest;

    /// <summary>The spans before the pages.</summary>
    public IEnumerable<MessageSpan> Head => _oldest.Count == 0 ? _head?.Items() ?? [] : (_head?.Items() ?? []).Prepend(_oldest);

    /// <summary>The positions of its pages in the index log.</summary>
    public Deque<long> Pages { get; } = new();

    /// <summary>The spans after the pages.</summary>
    public IEnumerable<MessageSpan> Tail => _tail?.Items() ?? [];

    public ReadOnlySpan<byte> EncodedTail => _tail is null ? default : _tail.Encoded;

    public bool IsStoredAsLists => context.Version.IndexesBundles;

    public bool IsTailFull => _tail is not null && context.Pages.IsFull(_tail);

    public long Count { get; private set; }

    /// <summary>About how much log it keeps. Members may differ in this, unless it <see cref="IsMeasured"/>.</summary>
    public long Bytes { get; private set; }

    /// <summary>Whether it has been empty since version 2, so that no member has had to estimate <see cref="Bytes"/>.</summary>
    public bool IsMeasured { get; set; }

    /// <summary>Without <paramref name="bytes"/>, which version 1 does not store, they are estimated from the two ends.</summary>
    public void Restore(SpanList head, SpanList tail, long count, long? bytes)
    {
        _oldest = head.Count > 0 ? head.RemoveFirst() : default;
        _head = head.Count > 0 ? head : null;
        _tail = tail.Count > 0 ? tail : null;
        Count = count;
        Bytes = bytes ?? (long)(count * Head.Concat(Tail).Sum(span => (double)span.Bytes + EntryBytes)
            / Math.Max(1, Head.Concat(Tail).Sum(span => (long)span.Count)));
    }

    public void Add(in MessageSpan span)
    {
        if (Count == 0)
            (_oldest, IsMeasured) = (span, IsStoredAsLists);
        else
            (_tail ??= new SpanList()).Add(span);
        Count += span.Count;
        Bytes += span.Bytes + EntryBytes;

        if (IsTailFull)
            StoreTail();
    }

    /// <summary>For a <see cref="History"/>, which has no head, and decides itself where its pages end.</summary>
    public void AddToTail(in MessageSpan span)
    {
        (_tail ??= new SpanList()).Add(span);
        Count += span.Count;
    }

    public void StoreTail()
    {
        Pages.Add(context.Pages.Store(_tail!, context.Version));
        _tail = null;
    }

    /// <summary>Brings the oldest span into <see cref="Oldest"/>, if there is one. False while its page is being loaded.</summary>
    public bool TryLoadHead()
    {
        if (_oldest.Count > 0 || Count == 0)
            return true;

        if (_head is null)
        {
            if (Pages.Count == 0)
                (_head, _tail) = (_tail, null);
            else if (context.Pages.TryTake(Pages[0], out _head))
                Pages.RemoveFirst();
            else
                return false;
        }

        _oldest = _head!.RemoveFirst();
        _head = _head.Count > 0 ? _head : null;
        return true;
    }

    /// <summary>Removes the oldest span, or its first <paramref name="maxCount"/> messages.</summary>
    public MessageSpan Take(int maxCount)
    {
        MessageSpan taken = maxCount < _oldest.Count ? _oldest.First(maxCount) : _oldest;
        ReduceOldest(taken.Count < _oldest.Count ? _oldest.After(taken.Count) : default);
        return taken;
    }

    /// <summary>Puts some of the oldest span's messages, or none, in its place.</summary>
    public void ReduceOldest(in MessageSpan rest)
    {
        Invariant.Assert(_oldest.Count > 0, "A backlog's head is loaded before it is taken.");
        Count -= _oldest.Count - rest.Count;
        Bytes = Count == 0 ? 0 : Math.Max(0, Bytes - _oldest.Bytes + (rest.Count > 0 ? rest.Bytes : -EntryBytes));
        _oldest = rest;
        Invariant.Assert(
            Count == 0 == (rest.Count + Pages.Count == 0 && _head is null && _tail is null),
            "A backlog counts the messages that it holds.");
    }

    /// <summary>For a history that has dropped a page, and a repair that has found some missing.</summary>
    public void Recount(long count) => Count = count;

    public void Clear()
    {
        _oldest = default;
        _head = _tail = null;
        Pages.Clear();
        Count = Bytes = 0;
    }
}
