using MessagePack;

namespace HarakaMQ.Protocol;

/// <summary>Precedes a bundle of publishes that a queue gives to a consumer. They have consecutive offsets.</summary>
/// <param name="Consumer">The consumer, as its run numbers it.</param>
/// <param name="Queue">The queue's id, which is never used for another.</param>
/// <param name="Offset">The first message's place in the queue.</param>
/// <param name="DeliveryCount">How often the queue has given these messages out, this time included.</param>
internal readonly record struct DeliveryHeader(long Consumer, long Queue, long Offset, int DeliveryCount)
{
    private const int MaxBytes = 64;

    public static bool TryRead(PackBuffer buffer, ReadOnlySpan<byte> message, out DeliveryHeader header, out ReadOnlySpan<byte> bundle)
    {
        try
        {
            MessagePackReader reader = buffer.Open(message[..Math.Min(message.Length, MaxBytes)], out int fields);
            header = new DeliveryHeader(reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt32());
            for (; fields > 4; fields--)
                reader.Skip();
            bundle = message[(int)reader.Consumed..];
            return true;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            header = default;
            bundle = default;
            return false;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = buffer.Begin(4);
        writer.Write(Consumer);
        writer.Write(Queue);
        writer.Write(Offset);
        writer.Write(DeliveryCount);
        return buffer.End(ref writer);
    }
}
