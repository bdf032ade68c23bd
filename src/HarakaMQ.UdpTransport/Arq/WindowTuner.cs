using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>
/// Doubles a lane's receive window while that may be what holds the sender back, much as Linux's TCP does. A sender that waits for credit
/// fills one window each round trip, so the receiver needs no round-trip time of its own.
/// </summary>
internal sealed class WindowTuner(LaneReceiver lane, WindowBudget budget)
{
    // A window that is filled faster serves a path so short that more would only queue. One that is filled slower serves a slow path.
    private static readonly TimeSpan ShortestRoundTrip = TimeSpan.FromMilliseconds(15);
    private static readonly TimeSpan LongestRoundTrip = TimeSpan.FromMilliseconds(700);

    private Instant _roundStart = Instant.LongAgo;
    private long _roundEnd;
    private bool _hasReaderLagged;
    private bool _wasHeldByLoss;

    /// <summary>Call after a packet has arrived. <paramref name="roundTrip"/> is zero if this end has not measured it.</summary>
    public void Advance(Instant now, TimeSpan roundTrip)
    {
        _hasReaderLagged |= lane.IsReaderBehind;
        _wasHeldByLoss |= lane.IsHeldByLoss;
        if (lane.End < _roundEnd)
            return;

        TimeSpan round = now - _roundStart;
        bool isPathShort = roundTrip > TimeSpan.Zero && roundTrip < ShortestRoundTrip;

        // Repairing loss takes several round trips, and then gives the reader much at once.
        bool isWindowToBlame = _wasHeldByLoss || (!isPathShort && !_hasReaderLagged);
        bool mayHelp = round >= ShortestRoundTrip && round <= LongestRoundTrip && isWindowToBlame;
        if (mayHelp && lane.WindowBytes < Lanes.MaxWindowBytes && budget.TryTake(lane.WindowBytes))
            lane.WindowBytes *= 2;
        (_roundStart, _roundEnd) = (now, lane.End + lane.WindowBytes);
        _hasReaderLagged = _wasHeldByLoss = false;
    }

    /// <summary>Call when the session ends.</summary>
    public void Close() => budget.Return(lane.WindowBytes - Lanes.WindowBytes);
}
