using System.Buffers;
using System.Text;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

/// <summary>A published message's properties, as they are stored, with those that mean something to a broker.</summary>
internal readonly record struct StoredProperties(byte[]? Bytes, string? Expiration, string? UserId, bool WantsDirectReply);

/// <summary>Turns the properties of a content header into a stored message's.</summary>
internal sealed class PropertyReader
{
    /// <summary>The flag of the first in <see cref="Order"/>. Each further one is the next lower bit.</summary>
    public const int FirstFlag = 0x8000;

    private readonly ArrayBufferWriter<byte> _bytes = new();

    public static ReadOnlySpan<byte> Order =>
    [
        PropertyNumbers.ContentType, PropertyNumbers.ContentEncoding, PropertyNumbers.Headers, PropertyNumbers.DeliveryMode,
        PropertyNumbers.Priority, PropertyNumbers.CorrelationId, PropertyNumbers.ReplyTo, PropertyNumbers.Expiration,
        PropertyNumbers.MessageId, PropertyNumbers.Timestamp, PropertyNumbers.Type, PropertyNumbers.UserId, PropertyNumbers.AppId,
        PropertyNumbers.ClusterId,
    ];

    /// <summary>Valid only if the reader has not failed.</summary>
    /// <param name="reader">At the property flags.</param>
    /// <param name="replyQueue">What stands for direct reply-to on this channel.</param>
    /// <exception cref="BadValueException">The headers are too large.</exception>
    /// <exception cref="NotSupportedException">They ask for carbon copies.</exception>
    public StoredProperties Read(ref AmqpReader reader, string? replyQueue)
    {
        StoredProperties stored = default;
        int flags = reader.ReadShort();
        reader.Require(flags % (2 * (FirstFlag >> Order.Length)) == 0);
        _bytes.ResetWrittenCount();
        var writer = new MessagePackWriter(_bytes);
        for (int index = 0; index < Order.Length; index++)
        {
            if ((flags & (FirstFlag >> index)) == 0)
                continue;

            writer.Write(Order[index]);
            if (Order[index] == PropertyNumbers.Headers)
                StoreHeaders(ref reader, ref writer);
            else if (Order[index] is PropertyNumbers.DeliveryMode or PropertyNumbers.Priority)
                writer.Write(reader.ReadOctet());
            else if (Order[index] == PropertyNumbers.Timestamp)
                writer.Write((long)reader.ReadLongLong());
            else
                stored = StoreText(Order[index], reader.ReadShortString(), ref writer, stored, replyQueue);
        }

        writer.Flush();
        return stored with { Bytes = flags == 0 ? null : [.. _bytes.WrittenSpan] };
    }

    private static StoredProperties StoreText(
        byte number, ReadOnlySpan<byte> text, ref MessagePackWriter writer, StoredProperties stored, string? replyQueue)
    {
        bool isDirect = number == PropertyNumbers.ReplyTo && Ascii.Equals(text, ChannelArguments.DirectReplyTo);
        if (isDirect)
            writer.Write(replyQueue);
        else
            writer.WriteString(text);
        return number == PropertyNumbers.Expiration ? stored with { Expiration = Encoding.UTF8.GetString(text) }
            : number == PropertyNumbers.UserId ? stored with { UserId = Encoding.UTF8.GetString(text) }
            : stored with { WantsDirectReply = stored.WantsDirectReply || isDirect };
    }

    private void StoreHeaders(ref AmqpReader reader, ref MessagePackWriter writer)
    {
        writer.Flush();
        int start = _bytes.WrittenCount;
        ReadOnlySpan<byte> table = reader.ReadLongString();
        reader.Require(FieldTableReader.TryStore(table, ref writer));
        writer.Flush();
        if (_bytes.WrittenCount - start >= Limits.MaxHeaderBytes)
            throw new BadValueException("the headers are larger than the limit of 64 KiB. Put large values in the body.");

        // RabbitMQ routes by these only if they are arrays.
        if (table.IndexOf("CCA"u8) >= 0
            && HeaderTable.Read(_bytes.WrittenMemory[start..]).Any(header => header is { Key: "CC" or "BCC", Value: OpaqueValue }))
        {
            throw ChannelArguments.NoCarbonCopies();
        }
    }
}
