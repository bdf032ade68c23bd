using System.Buffers.Binary;
using System.Runtime.CompilerServices;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>What became of a packet that arrived.</summary>
internal enum ReadResult
{
    /// <summary>Forged, replayed, malformed or over a limit. It will not be acknowledged.</summary>
    Invalid,

    /// <summary>An unencrypted packet that has arrived before.</summary>
    Duplicate,

    /// <summary>Applied, though a packet with a larger number came first.</summary>
    Reordered,

    /// <summary>Applied, and its number is the largest so far.</summary>
    Largest,
}

/// <summary>The receiving half of a session: decrypts each packet, and applies its frames to the lanes and to loss recovery.</summary>
internal sealed class PacketReader(
    LaneSet lanes, ReceivedPackets received, SentPackets sent, ProbeTimer probeTimer, NoiseChannel? noise, PathValidator? path)
{
    // An honest dialer has at most its initial congestion window in flight. Larger offsets in an initial would only pin memory.
    private const int MaxInitialDataBytes = 20 * 1024;

    private PeerClock _peerClock = new();
    private long _clockInPacket;
    private byte[] _peerStatus = [];
    private long _peerStatusPacket = -1;

    /// <summary>The status frame of the highest-numbered packet that had one.</summary>
    public ReadOnlySpan<byte> PeerStatus => _peerStatus;

    public ref readonly PeerClock PeerClock => ref _peerClock;

    /// <summary>The path challenge in the packet that was read last, or zero.</summary>
    public ulong PathChallenge { get; private set; }

    /// <param name="now">The time.</param>
    /// <param name="header">The datagram's header.</param>
    /// <param name="datagram">The whole datagram.</param>
    /// <param name="packetsSent">How many packet numbers this end has used. An ack of any other is malformed.</param>
    [SkipLocalsInit]
    public ReadResult ReadDatagram(Instant now, in PacketHeader header, ReadOnlySpan<byte> datagram, long packetsSent)
    {
        if (header.IsEncrypted != (noise is not null))
            return ReadResult.Invalid;
        if (noise is null)
            return ReadPayload(now, header, datagram[header.Length..^PacketHeader.TrailerBytes], packetsSent);

        // A duplicate is not decrypted, and is no sign of life: anyone could have replayed it.
        return received.IsNew(header.Number)
            && noise.TryOpen(header, datagram, stackalloc byte[datagram.Length], out ReadOnlySpan<byte> payload)
            ? ReadPayload(now, header, payload, packetsSent)
            : ReadResult.Invalid;
    }

    /// <summary>The same for a payload that is already decrypted.</summary>
    public ReadResult ReadPayload(Instant now, in PacketHeader header, ReadOnlySpan<byte> payload, long packetsSent)
    {
        if (!received.IsNew(header.Number))
            return ReadResult.Duplicate;

        var reader = new WireReader(payload);
        var ackPolicy = (AckPolicy)reader.ReadByte();
        bool isValid = ackPolicy <= AckPolicy.Immediate;
        (PathChallenge, _clockInPacket) = (0, 0);
        while (isValid && Frame.TryRead(ref reader, out Frame frame))
            isValid = TryApply(now, header, frame, packetsSent);
        if (!isValid || reader.Failed)
            return ReadResult.Invalid;

        bool isLargest = header.Number > received.Largest;
        received.Add(now, header.Number, ackPolicy);
        if (_clockInPacket != 0)
            _peerClock.Add(now, _clockInPacket, isLargest ? sent.LargestAckedSentAt : null);
        return isLargest ? ReadResult.Largest : ReadResult.Reordered;
    }

    private bool TryApply(Instant now, in PacketHeader header, scoped Frame frame, long packetsSent)
    {
        switch (frame.Type)
        {
            case FrameType.Chunk:
                bool isTooEarly = header.Kind == PacketKind.Initial && frame.Number + BytesInOtherLanes(frame.Lane) >= MaxInitialDataBytes;
                return !isTooEarly && lanes.Receivers[frame.Lane].HandleChunk(frame.Number, frame.Bytes);
            case FrameType.Ack:
                return TryApplyAck(now, frame.Bytes, packetsSent);
            case FrameType.Credit:
                if (lanes.Senders[frame.Lane].HandleCredit(frame.Number))
                    probeTimer.HandleProgress(now);
                break;
            case FrameType.Status when header.Number > _peerStatusPacket:
                _peerStatusPacket = header.Number;
                ApplyStatus(now, frame.Bytes);
                break;
            case FrameType.Clock:
                _clockInPacket = frame.Number;
                break;
            case FrameType.PathChallenge:
                PathChallenge = BinaryPrimitives.ReadUInt64LittleEndian(frame.Bytes);
                break;
            case FrameType.PathResponse:
                path?.HandleResponse(BinaryPrimitives.ReadUInt64LittleEndian(frame.Bytes));
                break;
        }

        return true;
    }

    private bool TryApplyAck(Instant now, ReadOnlySpan<byte> frame, long packetsSent)
    {
        Span<Interval> ranges = stackalloc Interval[AckFrame.MaxRanges];
        int count = AckFrame.Read(frame, ranges, out TimeSpan ackDelay);

        // An ack of a packet that was never sent is a protocol violation (RFC 9000 section 13.1).
        if (count == 0 || ranges[0].End > packetsSent)
            return false;

        long largestBefore = sent.LargestAcked;
        if (sent.HandleAck(now, ranges[..count], ackDelay))
            probeTimer.HandleProgress(now);
        if (sent.LargestAcked > largestBefore)
            probeTimer.HandleAcked();
        return true;
    }

    private void ApplyStatus(Instant now, ReadOnlySpan<byte> status)
    {
        if (status.SequenceEqual(_peerStatus))
            return;

        Array.Resize(ref _peerStatus, status.Length);
        status.CopyTo(_peerStatus);
        probeTimer.HandleProgress(now);
    }

    private long BytesInOtherLanes(int lane) => lanes.Receivers.Sum(receiver => receiver.End) - lanes.Receivers[lane].End;
}
