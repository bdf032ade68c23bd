using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A queue's messages that were never given out, oldest first. The two ends are in memory, and the middle is in pages.</summary>
internal sealed class Backlog(BacklogPages pages)
{
    public Deque<MessageSpan> Head { get; private set; } = new();

    /// <summary>The positions of its pages in the index log.</summary>
    public Deque<long> Pages { get; } = new();

    public Deque<MessageSpan> Tail { get; private set; } = new();

    public long Count { get; set; }

    public void Add(MessageSpan span)
    {
        Count += span.Count;
        Tail.Add(span);
        if (Tail.Count >= pages.PageSpans)
            Pages.Add(pages.Store(Tail));
    }

    /// <summary>Brings the oldest span into <see cref="Head"/>, if there is one. False while its page is being loaded.</summary>
    public bool TryLoadHead()
    {
        if (Head.Count > 0)
            return true;

        if (Pages.Count == 0)
            (Head, Tail) = (Tail, Head);
        else if (pages.TryTake(Pages[0], Head))
            Pages.RemoveFirst();
        else
            return false;
        return true;
    }

    /// <summary>Removes the oldest span, or its first <paramref name="maxCount"/> messages.</summary>
    public MessageSpan Take(int maxCount)
    {
        Invariant.Assert(Head.Count > 0, "A backlog's head is loaded before it is taken.");
        MessageSpan oldest = Head[0];
        MessageSpan taken = oldest.First(Math.Min(maxCount, oldest.Count));
        if (taken.Count == oldest.Count)
            Head.RemoveFirst();
        else
            Head[0] = oldest.After(taken.Count);
        Count -= taken.Count;
        Invariant.Assert(Count == 0 == (Head.Count + Pages.Count + Tail.Count == 0), "A backlog counts the messages that it holds.");
        return taken;
    }

    public void Clear()
    {
        Head.Clear();
        Pages.Clear();
        Tail.Clear();
        Count = 0;
    }
}
