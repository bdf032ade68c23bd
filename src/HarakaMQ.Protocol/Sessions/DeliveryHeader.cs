using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>Precedes messages that a queue gives to a consumer. They are consecutive both in the queue and for the consumer.</summary>
/// <param name="Consumer">The consumer, as its run numbers it.</param>
/// <param name="Queue">
/// The queue's id, which is never used for another. Zero says that the queue is gone and the consumer has ended.
/// </param>
/// <param name="Offset">The first message's place in the queue.</param>
/// <param name="DeliveryCount">How often the queue has given these messages out, this time included.</param>
/// <param name="Sequence">How many messages the consumer was given before these.</param>
/// <param name="ExpiresAt">The log time after which they are stale, or zero.</param>
/// <param name="Retained">Whether they are last values from before the subscription.</param>
/// <param name="History">The bytes of their <see cref="DeadLetterHistory"/>, if they have one.</param>
internal readonly record struct DeliveryHeader(
    long Consumer, long Queue = 0, long Offset = 0, int DeliveryCount = 0, long Sequence = 0, long ExpiresAt = 0, bool Retained = false,
    byte[]? History = null)
{
    public const int MaxArrayBytes = 128;

    private const int Fields = 8;

    public static bool TryRead(
        PackBuffer buffer, ReadOnlySpan<byte> message, out DeliveryHeader header, out ReadOnlySpan<byte> origins,
        out ReadOnlySpan<byte> bundle)
    {
        header = default;
        origins = bundle = default;
        try
        {
            MessagePackReader reader = buffer.Open(message[..Math.Min(message.Length, MaxArrayBytes)], out int fields);
            header = new DeliveryHeader(
                reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt32(),
                reader.ReadInt64(), reader.ReadInt64(), reader.ReadBoolean());
            int historyBytes = reader.ReadUInt16();
            int originBytes = fields > Fields ? reader.ReadUInt16() : 0;
            PackBuffer.SkipFields(ref reader, fields > Fields ? fields - Fields - 1 : fields - Fields);

            ReadOnlySpan<byte> rest = message[(int)reader.Consumed..];
            if (historyBytes + originBytes > rest.Length)
                return false;

            header = header with { History = historyBytes == 0 ? null : rest[..historyBytes].ToArray() };
            origins = rest.Slice(historyBytes, originBytes);
            bundle = rest[(historyBytes + originBytes)..];
            return true;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return false;
        }
    }

    /// <summary><paramref name="origins"/> come from an <see cref="OriginWriter"/>, and are only for a client with that feature.</summary>
    public ReadOnlySpan<byte> Write(PackBuffer buffer, ReadOnlySpan<byte> origins = default)
    {
        MessagePackWriter writer = buffer.Begin(origins.IsEmpty ? Fields : Fields + 1);
        writer.Write(Consumer);
        writer.Write(Queue);
        writer.Write(Offset);
        writer.Write(DeliveryCount);
        writer.Write(Sequence);
        writer.Write(ExpiresAt);
        writer.Write(Retained);
        writer.Write(History?.Length ?? 0);
        if (!origins.IsEmpty)
            writer.Write(origins.Length);
        writer.WriteRaw(History);
        writer.WriteRaw(origins);
        return buffer.End(ref writer);
    }
}
