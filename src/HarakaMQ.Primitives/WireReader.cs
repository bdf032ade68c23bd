using System.Buffers.Binary;

namespace HarakaMQ.Primitives;

/// <summary>Reads untrusted bytes without throwing: past a fault it gives zeros, and <see cref="Failed"/> stays set.</summary>
internal ref struct WireReader(ReadOnlySpan<byte> bytes)
{
    public ReadOnlySpan<byte> Rest { get; private set; } = bytes;

    public bool Failed { get; private set; }

    public byte ReadByte() => ReadBytes(1) is [var value] ? value : default;

    public ushort ReadUInt16() => BinaryPrimitives.TryReadUInt16LittleEndian(ReadBytes(2), out ushort value) ? value : default;

    public uint ReadUInt32() => BinaryPrimitives.TryReadUInt32LittleEndian(ReadBytes(4), out uint value) ? value : default;

    public ulong ReadUInt64() => BinaryPrimitives.TryReadUInt64LittleEndian(ReadBytes(8), out ulong value) ? value : default;

    public long ReadVarint()
    {
        ReadOnlySpan<byte> rest = Rest;
        long value = 0;
        for (int index = 0; index < rest.Length && index < WireWriter.MaxVarintBytes; index++)
        {
            value |= (long)(rest[index] & 0x7F) << (7 * index);
            if (rest[index] < 0x80)
            {
                Rest = rest[(index + 1)..];
                return value;
            }
        }

        Fail();
        return 0;
    }

    public ReadOnlySpan<byte> ReadBytes(long count)
    {
        if (count > Rest.Length)
        {
            Fail();
            return default;
        }

        ReadOnlySpan<byte> read = Rest[..(int)count];
        Rest = Rest[(int)count..];
        return read;
    }

    public ReadOnlySpan<byte> ReadPrefixed() => ReadBytes(ReadVarint());

    public void Fail()
    {
        Failed = true;
        Rest = default;
    }
}
