using System.Buffers.Binary;
using System.Text;
using System.Text.Unicode;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

/// <summary>Reads the data types of section 4.2.5 without throwing. Past a fault it gives zeros.</summary>
internal ref struct AmqpReader(ReadOnlySpan<byte> bytes)
{
    public ReadOnlySpan<byte> Rest { get; private set; } = bytes;

    public bool Failed { get; private set; }

    /// <summary>Whether all was read, and nothing was missing.</summary>
    public readonly bool IsDone => !Failed && Rest.IsEmpty;

    public byte ReadOctet() => ReadBytes(1) is [var value] ? value : default;

    public Bits ReadBits() => new(ReadOctet());

    public ushort ReadShort() => BinaryPrimitives.TryReadUInt16BigEndian(ReadBytes(2), out ushort value) ? value : default;

    public uint ReadLong() => BinaryPrimitives.TryReadUInt32BigEndian(ReadBytes(4), out uint value) ? value : default;

    public ulong ReadLongLong() => BinaryPrimitives.TryReadUInt64BigEndian(ReadBytes(8), out ulong value) ? value : default;

    public ReadOnlySpan<byte> ReadShortString() => ReadBytes(ReadOctet());

    /// <summary>Also a table or an array, without looking into it.</summary>
    public ReadOnlySpan<byte> ReadLongString() => ReadBytes(ReadLong());

    /// <summary>A short string of UTF-8. If it is the <paramref name="known"/> one, nothing is allocated.</summary>
    public string ReadName(string known = "")
    {
        ReadOnlySpan<byte> name = ReadShortString();
        if (Ascii.Equals(name, known))
            return known;

        Require(Utf8.IsValid(name));
        return Failed ? "" : Encoding.UTF8.GetString(name);
    }

    public ReadOnlySpan<byte> ReadBytes(uint count)
    {
        Require(count <= Rest.Length);
        ReadOnlySpan<byte> read = Failed ? default : Rest[..(int)count];
        Rest = Rest[read.Length..];
        return read;
    }

    public void Require(bool holds)
    {
        Failed |= !holds;
        Rest = holds ? Rest : default;
    }
}

/// <summary>A method's neighbouring flags, which share an octet.</summary>
internal readonly struct Bits(byte octet)
{
    public bool this[int index] => (octet & (1 << index)) != 0;
}
