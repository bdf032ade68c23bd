using System.Buffers.Binary;

namespace HarakaMQ.Primitives;

/// <summary>Writes little-endian numbers and LEB128 varints. The caller makes sure that they fit.</summary>
internal ref struct WireWriter(Span<byte> destination)
{
    /// <summary>56 bits, so that sums of a few such numbers cannot overflow.</summary>
    public const int MaxVarintBytes = 8;

    private readonly Span<byte> _destination = destination;

    public int Length { get; private set; }

    public readonly int Room => _destination.Length - Length;

    public readonly Span<byte> Written => _destination[..Length];

    public void WriteByte(byte value) => _destination[Length++] = value;

    public void WriteUInt16(ushort value) => BinaryPrimitives.WriteUInt16LittleEndian(Reserve(2), value);

    public void WriteUInt32(uint value) => BinaryPrimitives.WriteUInt32LittleEndian(Reserve(4), value);

    public void WriteUInt64(ulong value) => BinaryPrimitives.WriteUInt64LittleEndian(Reserve(8), value);

    public void WriteVarint(long value)
    {
        for (; value >= 0x80; value >>= 7)
            WriteByte((byte)(value | 0x80));
        WriteByte((byte)value);
    }

    public void WriteBytes(scoped ReadOnlySpan<byte> bytes) => bytes.CopyTo(Reserve(bytes.Length));

    public void WritePrefixed(scoped ReadOnlySpan<byte> bytes)
    {
        WriteVarint(bytes.Length);
        WriteBytes(bytes);
    }

    public Span<byte> Reserve(int count)
    {
        Span<byte> reserved = _destination.Slice(Length, count);
        Length += count;
        return reserved;
    }
}
