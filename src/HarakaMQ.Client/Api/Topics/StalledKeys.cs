using HarakaMQ.Client.Core;
using HarakaMQ.Primitives;

namespace HarakaMQ.Client.Api.Topics;

/// <summary>A key whose handler has failed: the message that is tried again, and those that must wait behind it.</summary>
internal sealed class Stall(string key)
{
    public string Key => key;

    /// <summary>The broker's credit bounds them.</summary>
    public Queue<Delivered> Messages { get; } = new();

    /// <summary>The consumer id under which they came. It changes when a lease is lost.</summary>
    public long Consumer { get; set; }

    /// <summary>How often the first has been tried.</summary>
    public int Attempts { get; set; }

    public TimeSpan Delay { get; set; }

    public Exception? Failure { get; set; }
}

/// <summary>The keys that a subscription's handler is failing on. Used by that handler's loop alone.</summary>
internal sealed class StalledKeys
{
    private readonly Dictionary<string, Stall> _byKey = [];
    private readonly PriorityQueue<Stall, long> _byTime = new();

    public bool IsEmpty => _byKey.Count == 0;

    public Instant NextAt => _byTime.TryPeek(out _, out long ticks) ? new Instant(ticks) : Instant.Never;

    public Stall? Find(string key) => _byKey.GetValueOrDefault(key);

    public Stall Add(string key) => _byKey[key] = new Stall(key);

    public Stall TakeNext() => _byTime.Dequeue();

    /// <summary>Gives a stall its next turn, or forgets it if it has no message left.</summary>
    public void Schedule(Stall stall, Instant at)
    {
        if (stall.Messages.Count == 0)
            _byKey.Remove(stall.Key);
        else
            _byTime.Enqueue(stall, at.Ticks);
    }
}
