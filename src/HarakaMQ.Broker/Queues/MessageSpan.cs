using MessagePack;

namespace HarakaMQ.Broker.Queues;

/// <summary>Neighbouring messages of one series in the log. Queues hold these, so a message is stored once however many want it.</summary>
/// <param name="Position">The log record.</param>
/// <param name="SeriesOffset">Where the series starts in the record's bundle.</param>
/// <param name="Skip">How many messages of the series come before these.</param>
/// <param name="Count">How many messages.</param>
/// <param name="Bytes">Their size, shared out evenly when a span is split.</param>
internal readonly record struct MessageSpan(long Position, int SeriesOffset, int Skip, int Count, int Bytes)
{
    public const int Fields = 5;

    public static MessageSpan Read(ref MessagePackReader reader) =>
        new(reader.ReadInt64(), reader.ReadInt32(), reader.ReadInt32(), reader.ReadInt32(), reader.ReadInt32());

    public MessageSpan First(int count) => this with { Count = count, Bytes = (int)((long)Bytes * count / Count) };

    public MessageSpan After(int count) => this with { Skip = Skip + count, Count = Count - count, Bytes = Bytes - First(count).Bytes };

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Position);
        writer.Write(SeriesOffset);
        writer.Write(Skip);
        writer.Write(Count);
        writer.Write(Bytes);
    }
}
