using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Cuts the bytes that a client sends into packets. It asks for more only as far as it has room.</summary>
internal sealed class PacketInput(ReceiveBudget budget, Action wake)
{
    /// <summary>The most that one call of <see cref="Add"/> may bring.</summary>
    public const int ReadBytes = 16 * 1024;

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

    private ReadOnlySpan<byte> Bytes => _buffer.Slice(_buffer.Start, (int)(_buffer.End - _buffer.Start));

    public void Add(ReadOnlySpan<byte> bytes)
    {
        _buffer.ExtendTo(_buffer.End + bytes.Length);
        bytes.CopyTo(_buffer.Slice(_buffer.End - bytes.Length, bytes.Length));
    }

    /// <summary>The next packet's header, which is empty until that has arrived.</summary>
    public FixedHeader PeekHeader() => FixedHeader.Read(Bytes);

    /// <summary>What follows a header whose size is allowed, if all of that has arrived.</summary>
    public bool TryPeek(Instant now, FixedHeader header, out ReadOnlySpan<byte> packet)
    {
        bool isWhole = Bytes.Length >= header.PacketBytes;
        packet = isWhole ? Bytes[header.HeaderBytes..header.PacketBytes] : default;
        if (!isWhole && header.PacketBytes > _wantedBytes && TryReserve(header))
            _wantedBytes = header.PacketBytes;

        bool hasHeadway = _progress is not var (end, _) || _buffer.End - end >= ReadBytes;
        _progress = isWhole || !WantsBytes ? null : hasHeadway ? (_buffer.End, now) : _progress;
        return isWhole;
    }

    public void Consume(FixedHeader header)
    {
        _buffer.ReleaseTo(_buffer.Start + header.PacketBytes);
        _wantedBytes = SmallPacketBytes;
        BatchBytes = Math.Min(8 * header.PacketBytes, 1536);
    }

    public bool IsStalled(Instant now) => now - _progress?.At > MqttLimits.StallTime;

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

    // A stranger's CONNECT must not take the room of those who have logged in. The shell bounds how many are arriving.
    private bool TryReserve(FixedHeader header)
    {
        if (header is { Type: PacketType.Connect, PacketBytes: <= MqttLimits.ConnectBytes })
            return true;
        if (_reservedBytes > 0 || !budget.TryTake(header.PacketBytes, wake))
            return false;

        _reservedBytes = header.PacketBytes;
        return true;
    }
}
