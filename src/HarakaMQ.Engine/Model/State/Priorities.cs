namespace HarakaMQ.Engine.Model.State;

/// <summary>A priority queue's backlogs above its own, the highest first. There is one only for a priority that has messages.</summary>
internal sealed class Priorities(QueueContext context)
{
    public SortedList<int, Backlog> Levels { get; } = new(Comparer<int>.Create((left, right) => right.CompareTo(left)));

    public long Count => Sum(static backlog => backlog.Count);

    public long Bytes => Sum(static backlog => backlog.Bytes);

    public Backlog? Highest
    {
        get
        {
            for (int index = 0; index < Levels.Count; index++)
            {
                if (Levels.GetValueAtIndex(index) is { Count: > 0 } backlog)
                    return backlog;
            }

            return null;
        }
    }

    public Backlog At(int priority) =>
        Levels.TryGetValue(priority, out Backlog? backlog) ? backlog : Levels[priority] = new Backlog(context);

    public void DropEmpty()
    {
        while (Levels.Count > 0 && Levels.GetValueAtIndex(0).Count == 0)
            Levels.RemoveAt(0);
    }

    private long Sum(Func<Backlog, long> size)
    {
        long sum = 0;
        for (int index = 0; index < Levels.Count; index++)
            sum += size(Levels.GetValueAtIndex(index));
        return sum;
    }
}
