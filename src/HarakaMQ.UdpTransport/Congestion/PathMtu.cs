using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.UdpTransport.Congestion;

/// <summary>Finds the largest datagram that a path carries, by probing and by noticing when only large ones vanish.</summary>
internal sealed class PathMtu(int ethernetBytes)
{
    /// <summary>Fits the 576 bytes that every IPv4 host must accept, with room for a tunnel.</summary>
    public const int FloorBytes = 512;
    public const int InitialBytes = 1200;

    private const int TriesPerSize = 3;
    private const int LossesToFallBack = 8;
    private static readonly TimeSpan SearchAgainAfter = TimeSpan.FromSeconds(30);

    private readonly int[] _sizes = [ethernetBytes, 1400, 1232, InitialBytes, 960, 720];
    private int _candidate;
    private int _failedTries;
    private bool _probeInFlight;
    private Instant _searchAt = Instant.LongAgo;
    private long _newestFullAcked = -1;
    private int _largeLost;
    private int _smallestLost = int.MaxValue;

    public int Bytes { get; private set; } = InitialBytes;

    /// <summary>Whether a probe is due. Asked only when there is enough to send to make a larger size pay.</summary>
    public bool TryStartProbe(Instant now, out int bytes)
    {
        bytes = _sizes[_candidate];
        if (_probeInFlight || bytes <= Bytes || now < _searchAt)
            return false;

        return _probeInFlight = true;
    }

    public void HandleAcked(Instant now, in SentPacket packet)
    {
        if (packet.Bytes >= Bytes)
            _newestFullAcked = Math.Max(_newestFullAcked, packet.Number);
        if (packet.Bytes >= _smallestLost)
            (_largeLost, _smallestLost) = (0, int.MaxValue);
        if (!packet.ProbesMtu)
            return;

        Bytes = Math.Max(Bytes, packet.Bytes);
        _probeInFlight = false;
        (_candidate, _failedTries, _searchAt) = (0, 0, now + SearchAgainAfter);
    }

    public void HandleLost(Instant now, in SentPacket packet)
    {
        if (!packet.ProbesMtu)
        {
            // If a later full datagram got through, this one was not lost for its size.
            if (packet.Bytes > FloorBytes && packet.Bytes <= Bytes && packet.Number > _newestFullAcked)
                (_largeLost, _smallestLost) = (_largeLost + 1, Math.Min(_smallestLost, packet.Bytes));
            return;
        }

        _probeInFlight = false;
        if (++_failedTries < TriesPerSize)
            return;

        _failedTries = 0;
        if (++_candidate == _sizes.Length || _sizes[_candidate] <= Bytes)
            (_candidate, _searchAt) = (0, now + SearchAgainAfter);
    }

    /// <summary>Called after an ack, when the path is known to carry something. A false alarm costs one probe to undo.</summary>
    public void HandleAckEnd(Instant now)
    {
        if (_largeLost < LossesToFallBack)
            return;

        Bytes = FloorBytes;
        (_largeLost, _smallestLost, _candidate, _failedTries, _searchAt) = (0, int.MaxValue, 0, 0, now);
    }
}
