using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// Bounds on the peer's clock less ours, in microseconds. A reading was taken before it arrived, and after the last packet that the peer
/// had acknowledged by then was sent. No delay on the way can break either bound.
/// </summary>
internal struct PeerClock()
{
    // The bounds widen by one part in this many, which is more than two crystals run apart.
    private const int Drift = 5000;
    private const long Unbounded = long.MaxValue / 2;

    private long _least = -Unbounded;
    private long _most = Unbounded;
    private Instant _at;

    /// <summary>When the packet left that the last upper bound came from.</summary>
    public Instant CheckedAt { get; private set; } = Instant.LongAgo;

    public readonly long LeastOffset(Instant now) => _least - Widening(now);

    public readonly long MostOffset(Instant now) => _most + Widening(now);

    /// <param name="now">The time.</param>
    /// <param name="reading">What the peer's clock showed.</param>
    /// <param name="notBefore">A time of ours that came before the reading, or null.</param>
    public void Add(Instant now, long reading, Instant? notBefore)
    {
        (long least, long most) = (reading - now.Microseconds, notBefore is { } sent ? reading - sent.Microseconds : Unbounded);

        // Bounds that do not overlap mean that the peer's clock was set. Only a packet that came in order can show that.
        bool wasSet = notBefore is not null && (least > MostOffset(now) || most < LeastOffset(now));
        (_least, _most) = wasSet ? (least, most) : (Math.Max(least, LeastOffset(now)), Math.Min(most, MostOffset(now)));
        (_at, CheckedAt) = (now, notBefore ?? CheckedAt);
    }

    private readonly long Widening(Instant now) => (now.Microseconds - _at.Microseconds) / Drift;
}
