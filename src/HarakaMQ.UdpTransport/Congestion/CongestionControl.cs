using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Congestion;

/// <summary>
/// A paced window that tells a bottleneck from a bad radio. Loss while the round trip is stretched by a queue shrinks the
/// window, as TCP's does. Loss without a queue only keeps it near what is really being delivered.
/// </summary>
internal sealed class CongestionControl
{
    private const int PacketBytes = 1472;
    private const int InitialWindow = 10 * PacketBytes;
    private const int MinWindow = 4 * PacketBytes;
    private const int MaxWindow = 2 * Lanes.WindowBytes;
    private const int RadioAllowance = 8 * PacketBytes;
    private static readonly TimeSpan MinQueueDelay = TimeSpan.FromMilliseconds(4);

    // Timers fire by the millisecond, so a fast sender must be able to catch up on two.
    private static readonly TimeSpan BurstTime = TimeSpan.FromMilliseconds(2);

    private bool _startingUp = true;
    private TimeSpan _baseRoundTrip = TimeSpan.MaxValue;
    private Instant _shrunkAt = Instant.LongAgo;
    private int _peakDelivered;

    private Instant _roundStart = Instant.LongAgo;
    private TimeSpan _roundMin = TimeSpan.MaxValue;
    private int _roundDelivered;
    private bool _roundHadLoss;
    private bool _roundUsedWindow;

    private double _tokens = InitialWindow;
    private Instant _tokensAt;

    public int WindowBytes { get; private set; } = InitialWindow;

    /// <summary>When the pace next allows a packet; <paramref name="now"/> if it does already.</summary>
    public Instant NextSendTime(Instant now, TimeSpan roundTrip)
    {
        // Until the first ack there is no pace, and the window alone holds the sender back.
        if (roundTrip <= TimeSpan.Zero)
            return now;

        double bytesPerTick = (_startingUp ? 2.0 : 1.25) * WindowBytes / roundTrip.Ticks;
        double burst = Math.Max(InitialWindow, bytesPerTick * BurstTime.Ticks);
        _tokens = Math.Clamp(_tokens + (bytesPerTick * (now - _tokensAt).Ticks), -InitialWindow, burst);
        _tokensAt = now;
        return _tokens >= 0 ? now : now + TimeSpan.FromTicks((long)(-_tokens / bytesPerTick) + 1);
    }

    public void HandleSent(int bytes, int bytesInFlight)
    {
        _tokens -= bytes;
        _roundUsedWindow |= 2 * bytesInFlight >= WindowBytes;
    }

    public void HandleAcked(int bytes) => _roundDelivered += bytes;

    // What was sent before the window last shrank says nothing about the smaller window.
    public void HandleLost(Instant sentAt) => _roundHadLoss |= sentAt > _shrunkAt;

    public void HandleRoundTrip(Instant now, Instant sentAt, TimeSpan roundTrip)
    {
        _roundMin = Durations.Min(_roundMin, roundTrip);
        _baseRoundTrip = Durations.Min(_baseRoundTrip, roundTrip);
        if (sentAt < _roundStart)
            return;

        EndRound(now);
        (_roundStart, _roundMin, _roundDelivered, _roundHadLoss, _roundUsedWindow) = (now, TimeSpan.MaxValue, 0, false, false);
    }

    /// <summary>What was learnt about the old path says nothing about the new one.</summary>
    public void HandleNewPath()
    {
        (WindowBytes, _startingUp, _peakDelivered) = (InitialWindow, true, 0);
        _baseRoundTrip = TimeSpan.MaxValue;
    }

    private void EndRound(Instant now)
    {
        bool queueing = _roundMin - _baseRoundTrip > Durations.Max(MinQueueDelay, _baseRoundTrip / 4);
        _peakDelivered = Math.Max(_roundDelivered, _peakDelivered - (_peakDelivered / 8));

        if (queueing && _roundHadLoss)
        {
            WindowBytes = Math.Max(MinWindow, WindowBytes / 10 * 7);
            _shrunkAt = now;
            _startingUp = false;

            // A delay that outlasts the smallest window is not a queue of ours: the path itself has become longer.
            if (WindowBytes == MinWindow)
                _baseRoundTrip = _roundMin;
        }
        else if (_roundUsedWindow)
        {
            _startingUp &= !queueing;
            int grown = WindowBytes + (_startingUp ? WindowBytes : queueing ? PacketBytes : Math.Max(PacketBytes, WindowBytes / 8));
            int justified = _roundHadLoss ? _peakDelivered + (_peakDelivered / 4) + RadioAllowance : MaxWindow;
            WindowBytes = Math.Min(Math.Min(grown, justified), MaxWindow);
        }
    }
}
