using System.Buffers.Binary;

namespace HarakaMQ.Primitives;

/// <summary>Gives 64 random bits, never all zero: unguessable ones in the product, seeded ones in the simulator.</summary>
internal delegate ulong RandomSource();

internal static class RandomBytes
{
    /// <param name="random">The source.</param>
    /// <param name="count">A multiple of eight.</param>
    public static byte[] NextBytes(this RandomSource random, int count)
    {
        byte[] bytes = new byte[count];
        for (int offset = 0; offset < count; offset += sizeof(ulong))
            BinaryPrimitives.WriteUInt64LittleEndian(bytes.AsSpan(offset), random());
        return bytes;
    }
}
