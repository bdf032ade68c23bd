using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Congestion;

/// <summary>
/// Finds out whether a path carries more than Ethernet does, as loopback and a data centre's jumbo frames do. A peer of release 1
/// drops the probes, and so is sent nothing larger.
/// </summary>
internal sealed class JumboSize
{
    // What a frame of 9,000 bytes holds over IPv6.
    private const int FrameBytes = 8952;
    private const int BlackHoleLosses = 3;
    private static readonly TimeSpan SearchAgainAfter = TimeSpan.FromSeconds(30);

    // Losses in a row are more often a full socket than a path that has shrunk.
    private static readonly TimeSpan ConfirmAgainAfter = TimeSpan.FromSeconds(1);

    private int _candidate = PacketHeader.MaxJumboBytes;
    private Instant _searchAt = Instant.LongAgo;
    private int _losses;
    private int _smallestLostBytes = int.MaxValue;

    /// <summary>Zero unless a probe has shown a size.</summary>
    public int Bytes { get; private set; }

    public bool TryStartProbe(Instant now, out int bytes)
    {
        bytes = _candidate;
        if (now < _searchAt)
            return false;

        _searchAt = Instant.Never;
        return true;
    }

    public void HandleAcked(int bytes, bool isProbe)
    {
        if (isProbe)
            (Bytes, _searchAt) = (bytes, Instant.Never);
        if (isProbe || bytes >= _smallestLostBytes)
            (_losses, _smallestLostBytes) = (0, int.MaxValue);
    }

    public void HandleLost(Instant now, int bytes, bool isProbe)
    {
        if (isProbe)
        {
            (_candidate, _searchAt) = bytes > FrameBytes ? (FrameBytes, now) : (PacketHeader.MaxJumboBytes, now + SearchAgainAfter);
            return;
        }

        _smallestLostBytes = Math.Min(_smallestLostBytes, bytes);
        if (++_losses >= BlackHoleLosses && Bytes > 0)
            (Bytes, _candidate, _searchAt) = (0, PacketHeader.MaxJumboBytes, now + ConfirmAgainAfter);
    }
}
