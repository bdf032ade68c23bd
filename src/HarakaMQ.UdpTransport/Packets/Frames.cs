using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Packets;

/// <summary>The first byte of a packet's payload: how soon its sender wants an ack.</summary>
internal enum AckPolicy : byte
{
    /// <summary>The packet is not ack-eliciting: it has only acks, credit or a status.</summary>
    None = 0,

    /// <summary>More is coming, so one ack can cover many.</summary>
    Delayed = 1,

    /// <summary>The last packet of a burst. The ack may wait briefly for a confirm to ride on.</summary>
    EndOfBurst = 2,

    /// <summary>A probe, or the sender's window needs the ack.</summary>
    Immediate = 3,
}

/// <summary>The high four bits of a frame's first byte. The low four name a lane, where the frame has one.</summary>
internal enum FrameType : byte
{
    Padding = 0,
    Ack = 1,

    /// <summary>A few bytes of the owner's state. The copy in the highest-numbered packet wins.</summary>
    Status = 2,

    /// <summary>QUIC's MAX_STREAM_DATA.</summary>
    Credit = 3,

    /// <summary>QUIC's STREAM.</summary>
    Chunk = 4,

    Clock = 5,
    PathChallenge = 6,
    PathResponse = 7,
}

/// <summary>One frame of a packet's payload.</summary>
internal readonly ref struct Frame(FrameType type, int lane, long number, ReadOnlySpan<byte> bytes)
{
    /// <summary>The most that a chunk needs besides its data.</summary>
    public const int ChunkHeaderBytes = 1 + WireWriter.MaxVarintBytes + sizeof(ushort);

    public FrameType Type { get; } = type;

    public int Lane { get; } = lane;

    /// <summary>A chunk's offset in its lane, the offset up to which a credit lets the lane be filled, or a clock's reading.</summary>
    public long Number { get; } = number;

    public ReadOnlySpan<byte> Bytes { get; } = bytes;

    public static byte Tag(FrameType type, int lane = 0) => (byte)(((int)type << 4) | lane);

    /// <summary>False at the end of the payload, or when <paramref name="reader"/> has failed.</summary>
    public static bool TryRead(scoped ref WireReader reader, out Frame frame)
    {
        frame = default;
        if (reader.Rest.IsEmpty)
            return false;

        byte tag = reader.ReadByte();
        var type = (FrameType)(tag >> 4);
        int lane = tag & 0x0F;
        if (type > FrameType.PathResponse || lane >= Lanes.Count)
            reader.Fail();

        long number = type is FrameType.Credit or FrameType.Chunk or FrameType.Clock ? reader.ReadVarint() : 0;
        frame = new Frame(type, lane, number, type switch
        {
            FrameType.Padding => reader.ReadBytes(reader.Rest.Length),
            FrameType.Ack or FrameType.Status => reader.ReadBytes(reader.ReadByte()),
            FrameType.Chunk => reader.ReadBytes(reader.ReadUInt16()),
            FrameType.PathChallenge or FrameType.PathResponse => reader.ReadBytes(sizeof(ulong)),
            _ => default,
        });
        return !reader.Failed;
    }
}
