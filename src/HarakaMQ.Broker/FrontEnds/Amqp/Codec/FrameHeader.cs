using System.Buffers.Binary;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

internal enum FrameType : byte
{
    Method = 1,
    ContentHeader = 2,
    Body = 3,
    Heartbeat = 8,
}

/// <summary>Section 4.2.3 of AMQP 0-9-1.</summary>
internal readonly record struct FrameHeader(FrameType Type, ushort Channel, uint PayloadBytes)
{
    public const int Bytes = 7;
    public const byte EndMark = 0xCE;

    /// <summary>The header and the end mark.</summary>
    public const int OverheadBytes = Bytes + 1;

    /// <summary>What a connection begins with.</summary>
    public static ReadOnlySpan<byte> Preamble => "AMQP\0\0\t\u0001"u8;

    public long FrameBytes => PayloadBytes + (long)OverheadBytes;

    public static FrameHeader Read(ReadOnlySpan<byte> bytes) =>
        new((FrameType)bytes[0], BinaryPrimitives.ReadUInt16BigEndian(bytes[1..]), BinaryPrimitives.ReadUInt32BigEndian(bytes[3..]));

    public void Write(Span<byte> bytes)
    {
        bytes[0] = (byte)Type;
        BinaryPrimitives.WriteUInt16BigEndian(bytes[1..], Channel);
        BinaryPrimitives.WriteUInt32BigEndian(bytes[3..], PayloadBytes);
    }
}
