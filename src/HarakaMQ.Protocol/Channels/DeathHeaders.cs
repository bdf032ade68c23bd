using System.Buffers;
using System.Buffers.Binary;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol.Channels;

/// <summary>The headers that RabbitMQ adds to a dead-lettered message, and a parked message's exception.</summary>
internal static class DeathHeaders
{
    public const string DeliveryCount = "x-delivery-count";

    /// <summary>As a stored map.</summary>
    public static ReadOnlyMemory<byte> Of(DeadLetterHistory history, string? originalExpiration)
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        writer.WriteMapHeader(history.Exception is null ? 7 : 8);
        writer.Write("x-death");
        writer.WriteArrayHeader(history.Deaths.Length);
        foreach (Death death in history.Deaths)
        {
            Write(
                ref writer, death, (death.Queue, death.Reason) == (history.First.Queue, history.First.Reason) ? originalExpiration : null);
        }

        WriteIfSet(ref writer, "x-exception", history.Exception);
        foreach ((string which, Death death) in new[] { ("first", history.First), ("last", history.Deaths[0]) })
        {
            WriteIfSet(ref writer, $"x-{which}-death-queue", death.Queue);
            WriteIfSet(ref writer, $"x-{which}-death-reason", death.Reason);
            WriteIfSet(ref writer, $"x-{which}-death-exchange", death.Exchange);
        }

        writer.Flush();
        return bytes.WrittenMemory;
    }

    private static void Write(ref MessagePackWriter writer, Death death, string? originalExpiration)
    {
        byte[] time = new byte[sizeof(long)];
        BinaryPrimitives.WriteInt64LittleEndian(time, death.UnixSeconds);
        writer.WriteMapHeader(originalExpiration is null ? 6 : 7);
        writer.Write("count");
        writer.WriteInt64(death.Count);
        WriteIfSet(ref writer, "reason", death.Reason);
        WriteIfSet(ref writer, "queue", death.Queue);
        writer.Write("time");
        writer.WriteExtensionFormat(new ExtensionResult(PropertyNumbers.TimestampExtension, time));
        WriteIfSet(ref writer, "exchange", death.Exchange);
        writer.Write("routing-keys");
        writer.WriteArrayHeader(1);
        writer.Write(death.RoutingKey);
        WriteIfSet(ref writer, "original-expiration", originalExpiration);
    }

    private static void WriteIfSet(ref MessagePackWriter writer, string key, string? text)
    {
        if (text is null)
            return;

        writer.Write(key);
        writer.Write(text);
    }
}
