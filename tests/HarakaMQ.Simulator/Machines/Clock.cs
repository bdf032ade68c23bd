using HarakaMQ.Primitives;

namespace HarakaMQ.Simulator.Machines;

/// <summary>Virtual time: a queue of things to happen, in order of time and then of scheduling.</summary>
internal sealed class Clock
{
    private readonly PriorityQueue<Action, (long Ticks, long Order)> _events = new();
    private long _scheduled;

    public Instant Now { get; private set; }

    public void At(Instant time, Action happen) => _events.Enqueue(happen, (Math.Max(time.Ticks, Now.Ticks), _scheduled++));

    public void After(TimeSpan delay, Action happen) => At(Now + delay, happen);

    /// <summary>True if the condition came to hold within the limit.</summary>
    public bool RunUntil(Func<bool> condition, TimeSpan limit)
    {
        Instant end = Now + limit;
        while (!condition())
        {
            if (!_events.TryPeek(out Action? happen, out var when) || when.Ticks > end.Ticks)
            {
                Now = end;
                return false;
            }

            _events.Dequeue();
            Now = new Instant(when.Ticks);
            happen();
        }

        return true;
    }
}
