using System.Buffers.Binary;
using System.Numerics;

namespace HarakaMQ.Storage;

/// <summary>CRC-32C (Castagnoli), on the processor's own instruction where it has one.</summary>
internal static class Crc32C
{
    public const int Bytes = sizeof(uint);

    /// <summary>
    /// The checksum of <paramref name="data"/>, or of earlier data with checksum <paramref name="previous"/> followed by it.
    /// </summary>
    public static uint Of(ReadOnlySpan<byte> data, uint previous = 0)
    {
        uint crc = ~previous;
        for (; data.Length >= sizeof(ulong); data = data[sizeof(ulong)..])
            crc = BitOperations.Crc32C(crc, BinaryPrimitives.ReadUInt64LittleEndian(data));
        foreach (byte value in data)
            crc = BitOperations.Crc32C(crc, value);
        return ~crc;
    }

    /// <summary>Fills the last four bytes of <paramref name="block"/> with the checksum of the rest.</summary>
    public static void Seal(Span<byte> block) => BinaryPrimitives.WriteUInt32LittleEndian(block[^Bytes..], Of(block[..^Bytes]));

    public static bool IsSealed(ReadOnlySpan<byte> block) =>
        block.Length > Bytes && BinaryPrimitives.ReadUInt32LittleEndian(block[^Bytes..]) == Of(block[..^Bytes]);
}
