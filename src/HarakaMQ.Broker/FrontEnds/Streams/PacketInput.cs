using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>Cuts the bytes that a client sends into packets. It asks for more only as far as it has room.</summary>
internal sealed class PacketInput(ReceiveBudget budget, Action wake)
{
    /// <summary>The most that one call of <see cref="Add"/> may bring.</summary>
    public const int ReadBytes = 16 * 1024;

    /// <summary>How long a packet that has begun may make no headway, in either direction.</summary>
    public static readonly TimeSpan StallTime = TimeSpan.FromSeconds(30);

    // A larger packet needs room from the budget.
    private const int SmallPacketBytes = 8 * 1024;

    private readonly SlidingBuffer _buffer = new();
    private int _wantedBytes = SmallPacketBytes;
    private int _reservedBytes;

    // Where the stream ended when the packet that is arriving last made headway. Null between packets.
    private (long End, Instant At)? _progress;

    public bool WantsBytes => _buffer.End - _buffer.Start < _wantedBytes;

    public bool IsEmpty => Bytes.IsEmpty;

    /// <summary>A few packets like the last, and less than the smallest clients can send without TCP's acknowledgement.</summary>
    public int BatchBytes { get; private set; } = 1;

    /// <summary>What has arrived, from the start of the next packet.</summary>
    public ReadOnlySpan<byte> Bytes => _buffer.Slice(_buffer.Start, (int)(_buffer.End - _buffer.Start));

    public void Add(ReadOnlySpan<byte> bytes)
    {
        _buffer.ExtendTo(_buffer.End + bytes.Length);
        bytes.CopyTo(_buffer.Slice(_buffer.End - bytes.Length, bytes.Length));
    }

    /// <summary>Whether all of the next packet has arrived.</summary>
    /// <param name="now">The time.</param>
    /// <param name="packetBytes">Its size, which is allowed.</param>
    /// <param name="needsNoRoom">Whether it has its room already, or is a stranger's. The shell bounds their number.</param>
    public bool HasWhole(Instant now, int packetBytes, bool needsNoRoom = false)
    {
        bool isWhole = Bytes.Length >= packetBytes;
        if (!isWhole && packetBytes > _wantedBytes && (needsNoRoom || TryReserve(packetBytes)))
            _wantedBytes = packetBytes;

        bool hasHeadway = _progress is not var (end, _) || _buffer.End - end >= ReadBytes;
        _progress = isWhole || !WantsBytes ? null : hasHeadway ? (_buffer.End, now) : _progress;
        return isWhole;
    }

    public void Consume(int packetBytes)
    {
        _buffer.ReleaseTo(_buffer.Start + packetBytes);
        _wantedBytes = SmallPacketBytes;
        BatchBytes = Math.Min(8 * packetBytes, 1536);
    }

    public bool IsStalled(Instant now) => now - _progress?.At > StallTime;

    /// <summary>Call when no copy of an earlier packet is kept any more.</summary>
    public void ReleaseRoom()
    {
        if (_reservedBytes == 0 || _wantedBytes > SmallPacketBytes)
            return;

        budget.Return(_reservedBytes);
        _reservedBytes = 0;
        wake();
    }

    public void Close()
    {
        _buffer.ReleaseTo(_buffer.End);
        (_wantedBytes, _progress) = (SmallPacketBytes, null);
        budget.StopWaiting(wake);
        ReleaseRoom();
    }

    private bool TryReserve(int packetBytes)
    {
        if (_reservedBytes > 0 || !budget.TryTake(packetBytes, wake))
            return false;

        _reservedBytes = packetBytes;
        return true;
    }
}
