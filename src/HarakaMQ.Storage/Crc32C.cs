using System.Buffers.Binary;
using System.Numerics;

namespace HarakaMQ.Storage;

/// <summary>CRC-32C (Castagnoli), on the processor's own instruction where it has one.</summary>
internal static class Crc32C
{
    public const int Bytes = sizeof(uint);

    // The instruction has a latency of three cycles and is pipelined, so three stripes are summed side by side. Six fill a datagram.
    private const int StripeBytes = 240;

    // Advances a CRC over one stripe of zeros, by one lookup for each of its bytes. A CRC is linear, so this combines the stripes.
    private static readonly uint[] AfterStripe = TabulateStripe();

    /// <summary>
    /// The checksum of <paramref name="data"/>, or of earlier data with checksum <paramref name="previous"/> followed by it.
    /// </summary>
    public static uint Of(ReadOnlySpan<byte> data, uint previous = 0)
    {
        uint crc = ~previous;
        return ~(data.Length < 3 * StripeBytes ? Add(crc, data) : AddInStripes(crc, data));
    }

    /// <summary>Fills the last four bytes of <paramref name="block"/> with the checksum of the rest.</summary>
    public static void Seal(Span<byte> block) => BinaryPrimitives.WriteUInt32LittleEndian(block[^Bytes..], Of(block[..^Bytes]));

    /// <summary>Whether <paramref name="block"/> ends in the checksum that <see cref="Seal"/> writes.</summary>
    public static bool IsSealed(ReadOnlySpan<byte> block) =>
        block.Length > Bytes && BinaryPrimitives.ReadUInt32LittleEndian(block[^Bytes..]) == Of(block[..^Bytes]);

    private static uint[] TabulateStripe()
    {
        byte[] zeros = new byte[StripeBytes];
        uint[] table = new uint[Bytes * 256];
        for (int index = 0; index < table.Length; index++)
            table[index] = Add((uint)(index % 256) << (index / 256 * 8), zeros);
        return table;
    }

    private static uint Add(uint crc, ReadOnlySpan<byte> data)
    {
        for (; data.Length >= sizeof(ulong); data = data[sizeof(ulong)..])
            crc = AddWord(crc, data);
        foreach (byte value in data)
            crc = BitOperations.Crc32C(crc, value);
        return crc;
    }

    private static uint AddInStripes(uint crc, ReadOnlySpan<byte> data)
    {
        for (; data.Length >= 3 * StripeBytes; data = data[(3 * StripeBytes)..])
        {
            uint second = 0;
            uint third = 0;
            for (int at = 0; at < StripeBytes; at += sizeof(ulong))
            {
                ReadOnlySpan<byte> words = data.Slice(at, (2 * StripeBytes) + sizeof(ulong));
                crc = AddWord(crc, words);
                second = AddWord(second, words[StripeBytes..]);
                third = AddWord(third, words[(2 * StripeBytes)..]);
            }

            crc = SkipStripe(SkipStripe(crc) ^ second) ^ third;
        }

        return Add(crc, data);
    }

    private static uint AddWord(uint crc, ReadOnlySpan<byte> data) =>
        BitOperations.Crc32C(crc, BinaryPrimitives.ReadUInt64LittleEndian(data));

    private static uint SkipStripe(uint crc) =>
        AfterStripe[(byte)crc] ^ AfterStripe[256 + (byte)(crc >> 8)]
        ^ AfterStripe[512 + (byte)(crc >> 16)] ^ AfterStripe[768 + (crc >> 24)];
}
