using System.Buffers;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>Messages of one record in the log. Queues hold these, so a message is stored once however many want it.</summary>
/// <param name="Record">The log record.</param>
/// <param name="SeriesOffset">Where their first series starts in the record's bundle.</param>
/// <param name="Skip">How many messages of their series come before these.</param>
/// <param name="Count">How many messages.</param>
/// <param name="Bytes">Their size, shared out evenly when a span is split.</param>
/// <param name="ExpiresAt">The log time after which all of them are stale, or zero.</param>
/// <param name="Retained">Whether they come from the store of last values.</param>
/// <param name="History">The bytes of their <c>DeadLetterHistory</c>, if they were dead-lettered.</param>
/// <param name="Selection">Their series, if they have several. <see cref="SeriesReader"/> takes such a span apart.</param>
internal readonly record struct MessageSpan(
    LogPosition Record, int SeriesOffset, int Skip, int Count, int Bytes, long ExpiresAt = 0, bool Retained = false,
    byte[]? History = null, Selection? Selection = null)
{
    public const int Fields = 9;

    public static MessageSpan Read(ref MessagePackReader reader)
    {
        var span = new MessageSpan(
            new LogPosition(reader.ReadUInt64(), reader.ReadInt64()), reader.ReadInt32(), reader.ReadInt32(), reader.ReadInt32(),
            reader.ReadInt32(), reader.ReadInt64());
        span = reader.NextMessagePackType == MessagePackType.Array
            ? span with { Selection = Selection.Read(ref reader) }
            : span with { Retained = reader.ReadBoolean() };
        return span with { History = ReadBytes(ref reader) };
    }

    public static byte[]? ReadBytes(ref MessagePackReader reader) => reader.ReadBytes()?.ToArray();

    /// <summary>A reader at the first of these messages, which must be of one series.</summary>
    /// <param name="series">The record's bundle from <see cref="SeriesOffset"/> on.</param>
    public BundleReader ReaderIn(ReadOnlySpan<byte> series)
    {
        var reader = new BundleReader(series);
        reader.NextSeries();
        reader.Skip(Skip);
        return reader;
    }

    public bool IsExpired(long time) => ExpiresAt != 0 && ExpiresAt < time;

    /// <summary>The same messages, expiring at the earlier of their own time and this one.</summary>
    public MessageSpan ExpiringAfter(long time, long? milliseconds) => milliseconds is { } lifetime
        ? this with { ExpiresAt = Math.Min(ExpiresAt == 0 ? long.MaxValue : ExpiresAt, time + (lifetime * 1000)) }
        : this;

    /// <summary>The same messages, with the lifetime or the deadline that their publisher gave them.</summary>
    public MessageSpan Expiring(long publishedAt, in EnvelopeView envelope) => envelope.Deadline is not 0 and var deadline
        ? this with { ExpiresAt = Math.Min(ExpiresAt == 0 ? long.MaxValue : ExpiresAt, deadline) }
        : ExpiringAfter(publishedAt, envelope.ExpiresAfterMs);

    public MessageSpan First(int count) => this with { Count = count, Bytes = (int)((long)Bytes * count / Count) };

    public MessageSpan After(int count) => this with { Skip = Skip + count, Count = Count - count, Bytes = Bytes - First(count).Bytes };

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Record.Origin);
        writer.Write(Record.Position);
        writer.Write(SeriesOffset);
        writer.Write(Skip);
        writer.Write(Count);
        writer.Write(Bytes);
        writer.Write(ExpiresAt);

        // A retained value is one message, so the two can share a field.
        if (Selection is null)
            writer.Write(Retained);
        else
            Selection.Write(ref writer);
        writer.Write(History);
    }
}
