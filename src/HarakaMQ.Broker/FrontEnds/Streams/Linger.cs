using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>
/// Lets a streaming client's commands gather, since it sends each by itself and a sync costs far more than a command. Only what
/// follows a burst waits, and a client that then stops for want of its answers is spared for a while.
/// </summary>
internal struct Linger()
{
    private const int StreamCommands = 4;
    private const int StopsInARow = 8;
    private static readonly TimeSpan Period = TimeSpan.FromMilliseconds(8);
    private static readonly TimeSpan RetryAfter = TimeSpan.FromSeconds(1);

    private Instant _retryAt = Instant.LongAgo;
    private int _stops;

    /// <summary>The end of a period, which is the same for all connections so that they share a sync.</summary>
    public Instant Until { get; private set; } = Instant.LongAgo;

    public readonly bool Holds(Instant now) => now < Until;

    /// <summary>True if what comes next is to be held.</summary>
    public bool HandleSubmitted(Instant now, long unconfirmed, TimeSpan waited)
    {
        _stops = waited > Period / 3 ? _stops + 1 : 0;
        if (_stops >= StopsInARow)
            _retryAt = now + RetryAfter;
        bool isStreaming = unconfirmed >= StreamCommands && now >= _retryAt;
        Until = isStreaming ? new Instant(((now.Ticks / Period.Ticks) + 1) * Period.Ticks) : Instant.LongAgo;
        return Holds(now);
    }
}
