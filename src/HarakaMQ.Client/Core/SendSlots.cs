using HarakaMQ.Primitives;

namespace HarakaMQ.Client.Core;

/// <summary>
/// Spaces the sends of all connections of a process, once there are so many that a datagram for each message would use up the
/// processor. A connection gathers messages while it waits for its slot. Any thread may call it.
/// </summary>
internal sealed class SendSlots
{
    private static readonly TimeSpan Spacing = TimeSpan.FromMicroseconds(100);

    // Slots that went unused in this time can be had at once.
    private static readonly TimeSpan Burst = TimeSpan.FromMilliseconds(10);
    private static readonly TimeSpan LongestWait = TimeSpan.FromMilliseconds(20);

    private readonly Lock _gate = new();
    private Instant _last = Instant.LongAgo;

    /// <summary>When the caller may send. In all but a crowd, that has passed.</summary>
    public Instant Take(Instant now)
    {
        lock (_gate)
            return _last = Instant.Min(Instant.Max(_last, now + -Burst) + Spacing, now + LongestWait);
    }
}
