using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Queues;

/// <summary>A queue's messages that were never given out, oldest first. Only the two ends are in memory.</summary>
internal sealed class Backlog(BacklogPages pages)
{
    public Deque<MessageSpan> Head { get; private set; } = new();

    public Deque<long> Pages { get; } = new();

    public Deque<MessageSpan> Tail { get; private set; } = new();

    public long Count { get; set; }

    public IEnumerable<MessageSpan> PagedSpans() => Pages.Items().SelectMany(pages.Peek);

    public void Add(MessageSpan span)
    {
        Count += span.Count;
        Tail.Add(span);
        if (Tail.Count >= pages.PageSpans)
            Pages.Add(pages.Store(Tail));
    }

    public MessageSpan Peek()
    {
        if (Head.Count == 0 && Pages.Count > 0)
            pages.Load(Pages.RemoveFirst(), Head);
        else if (Head.Count == 0)
            (Head, Tail) = (Tail, Head);
        return Head[0];
    }

    /// <summary>Removes the oldest span, or its first <paramref name="maxCount"/> messages.</summary>
    public MessageSpan Take(int maxCount)
    {
        MessageSpan oldest = Peek();
        MessageSpan taken = oldest.First(Math.Min(maxCount, oldest.Count));
        if (taken.Count == oldest.Count)
            Head.RemoveFirst();
        else
            Head[0] = oldest.After(taken.Count);
        Count -= taken.Count;
        return taken;
    }
}
