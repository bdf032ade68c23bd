using System.Buffers.Binary;
using System.Text;
using System.Text.Unicode;

namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Reads the data types of section 1.5 without throwing. Past a fault it gives zeros, and keeps that first fault.</summary>
internal ref struct MqttReader(ReadOnlySpan<byte> bytes)
{
    public const int MaxVarintBytes = 4;

    public ReadOnlySpan<byte> Rest { get; private set; } = bytes;

    public ReasonCode Error { get; private set; }

    public readonly bool Failed => Error != ReasonCode.Success;

    /// <summary>
    /// Whether text may stand in a packet. Section 1.5.4 only advises against control characters, but common clients hang up on them.
    /// </summary>
    public static bool IsText(ReadOnlySpan<byte> text)
    {
        if (!text.ContainsAnyExceptInRange((byte)' ', (byte)'~'))
            return true;
        if (!Utf8.IsValid(text))
            return false;

        for (int used; !text.IsEmpty; text = text[used..])
        {
            Rune.DecodeFromUtf8(text, out Rune rune, out used);
            if (Rune.IsControl(rune) || rune.Value is >= 0xFDD0 and <= 0xFDEF || (rune.Value & 0xFFFE) == 0xFFFE)
                return false;
        }

        return true;
    }

    public byte ReadByte() => ReadBytes(1) is [var value] ? value : default;

    public ushort ReadUInt16() => BinaryPrimitives.TryReadUInt16BigEndian(ReadBytes(2), out ushort value) ? value : default;

    public uint ReadUInt32() => BinaryPrimitives.TryReadUInt32BigEndian(ReadBytes(4), out uint value) ? value : default;

    public int ReadVarint()
    {
        int value = 0;
        for (int index = 0; index < MaxVarintBytes; index++)
        {
            byte next = ReadByte();
            value |= (next & 0x7F) << (7 * index);
            if (next >= 0x80)
                continue;

            Require(next != 0 || index == 0);
            return Failed ? 0 : value;
        }

        Require(false);
        return 0;
    }

    public ReadOnlySpan<byte> ReadBytes(int count)
    {
        Require(count <= Rest.Length);
        ReadOnlySpan<byte> read = Failed ? default : Rest[..count];
        Rest = Rest[read.Length..];
        return read;
    }

    public ReadOnlySpan<byte> ReadBinary() => ReadBytes(ReadUInt16());

    public ReadOnlySpan<byte> ReadText()
    {
        ReadOnlySpan<byte> text = ReadBinary();
        Require(IsText(text));
        return Failed ? default : text;
    }

    public ushort ReadPacketId()
    {
        ushort id = ReadUInt16();
        Require(id != 0, ReasonCode.ProtocolError);
        return id;
    }

    public void Require(bool holds, ReasonCode otherwise = ReasonCode.MalformedPacket)
    {
        if (holds || Failed)
            return;

        Error = otherwise;
        Rest = default;
    }
}
