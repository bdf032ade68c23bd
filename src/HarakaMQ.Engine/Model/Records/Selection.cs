using MessagePack;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>Which of a bundle's series a span takes, if it takes several. The queues that get the same messages share one.</summary>
/// <param name="Bits">A bit for each series from the span's first on. Empty if it takes them all.</param>
/// <param name="PublishedAt">The log time from which the series' lifetimes count. Zero if the span's own expiry holds for all.</param>
/// <param name="FirstExpiry">When the first of them expires, if their lifetimes differ.</param>
internal sealed record Selection(byte[] Bits, long PublishedAt = 0, long FirstExpiry = 0)
{
    public static readonly Selection All = new([]);

    public bool HasMixedLifetimes => FirstExpiry != 0;

    public static Selection Read(ref MessagePackReader reader) => reader.ReadArrayHeader() == 3
        ? new Selection(MessageSpan.ReadBytes(ref reader) ?? [], reader.ReadInt64(), reader.ReadInt64())
        : throw new MessagePackSerializationException("A selection has three fields.");

    public bool Takes(int series) => Bits.Length == 0 || (series / 8 < Bits.Length && (Bits[series / 8] & (1 << (series % 8))) != 0);

    /// <summary>The first series that it takes from this one on. There must be one.</summary>
    public int FirstFrom(int series)
    {
        if (Bits.Length == 0)
            return series;

        int index = series / 8;
        int bits = Bits[index] & (0xFF << (series % 8));
        while (bits == 0)
            bits = Bits[++index];
        return (8 * index) + int.TrailingZeroCount(bits);
    }

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(3);
        writer.Write(Bits);
        writer.Write(PublishedAt);
        writer.Write(FirstExpiry);
    }
}
