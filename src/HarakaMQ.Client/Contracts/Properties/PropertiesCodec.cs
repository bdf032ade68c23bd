using System.Buffers;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Client.Contracts.Properties;

/// <summary>
/// Properties as MessagePack: a number and a value for each that is set. A number that a reader does not know is passed over.
/// </summary>
internal static class PropertiesCodec
{
    private const int DeliveryMode = PropertyNumbers.DeliveryMode;
    private const int Priority = PropertyNumbers.Priority;
    private const int Timestamp = PropertyNumbers.Timestamp;
    private const int Headers = PropertyNumbers.Headers;

    // A property's number is its place here.
    private static readonly (string Name, Func<IReadOnlyBasicProperties, string?> Get, Action<BasicProperties, string?> Set)[] Texts =
    [
        ("AppId", from => from.AppId, (to, text) => to.AppId = text),
        ("ClusterId", from => from.ClusterId, (to, text) => to.ClusterId = text),
        ("ContentEncoding", from => from.ContentEncoding, (to, text) => to.ContentEncoding = text),
        ("ContentType", from => from.ContentType, (to, text) => to.ContentType = text),
        ("CorrelationId", from => from.CorrelationId, (to, text) => to.CorrelationId = text),
        ("Expiration", from => from.Expiration, (to, text) => to.Expiration = text),
        ("MessageId", from => from.MessageId, (to, text) => to.MessageId = text),
        ("ReplyTo", from => from.ReplyTo, (to, text) => to.ReplyTo = text),
        ("Type", from => from.Type, (to, text) => to.Type = text),
        ("UserId", from => from.UserId, (to, text) => to.UserId = text),
    ];

    [ThreadStatic]
    private static ArrayBufferWriter<byte>? _scratch;

    /// <summary>Null if none is set.</summary>
    /// <exception cref="ArgumentException">A property or the headers are over their limit.</exception>
    /// <exception cref="WireFormattingException">A header cannot be encoded.</exception>
    public static byte[]? Write(IReadOnlyBasicProperties? properties)
    {
        if (properties is null)
            return null;

        // The buffer is put back only on success, so that one which oversized headers made grow is not kept.
        ArrayBufferWriter<byte> bytes = _scratch ?? new ArrayBufferWriter<byte>();
        _scratch = null;
        bytes.ResetWrittenCount();
        var writer = new MessagePackWriter(bytes);
        if (properties.Headers is { } headers)
        {
            writer.Write(Headers);
            HeaderCodec.Write(ref writer, headers);
            writer.Flush();
            if (bytes.WrittenCount > Limits.MaxHeaderBytes)
            {
                throw new ArgumentException(
                    $"Not sent: the headers are {bytes.WrittenCount} bytes and the limit is 64 KiB. Put large values in the body.");
            }
        }

        for (int number = 0; number < Texts.Length; number++)
        {
            if (Texts[number].Get(properties) is not { } text)
                continue;
            if (Names.CheckLength(Texts[number].Name, text) is { } problem)
                throw new ArgumentException($"Not sent: {problem}");

            writer.Write(number);
            writer.Write(text);
        }

        WriteIfSet(ref writer, DeliveryMode, (byte)properties.DeliveryMode);
        WriteIfSet(ref writer, Priority, properties.Priority);
        WriteIfSet(ref writer, Timestamp, properties.Timestamp.UnixTime);
        writer.Flush();
        _scratch = bytes;
        return bytes.WrittenCount == 0 ? null : bytes.WrittenSpan.ToArray();
    }

    /// <summary>Reads untrusted bytes. If they are malformed, it gives the properties before the fault, and says so.</summary>
    public static BasicProperties Read(byte[] bytes, DeadLetterHistory? history, out bool isMalformed)
    {
        var properties = new BasicProperties();
        isMalformed = false;
        try
        {
            for (var reader = new MessagePackReader(bytes); !reader.End;)
                ReadOne(ref reader, properties);
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            isMalformed = true;
        }

        if (history is not null)
        {
            var deaths = new MessagePackReader(DeathHeaders.Of(history, properties.Expiration));
            foreach ((string name, object? value) in (Dictionary<string, object?>)HeaderCodec.Read(ref deaths)!)
                (properties.Headers ??= new Dictionary<string, object?>())[name] = value;
            properties.Expiration = null;
        }

        return properties;
    }

    private static void WriteIfSet(ref MessagePackWriter writer, int number, long value)
    {
        if (value == 0)
            return;

        writer.Write(number);
        writer.Write(value);
    }

    private static void ReadOne(ref MessagePackReader reader, BasicProperties properties)
    {
        switch (reader.ReadByte())
        {
            case var number when number < Texts.Length: Texts[number].Set(properties, reader.ReadString()); break;
            case DeliveryMode: properties.DeliveryMode = reader.ReadByte(); break;
            case Priority: properties.Priority = reader.ReadByte(); break;
            case Timestamp: properties.Timestamp = new AmqpTimestamp(reader.ReadInt64()); break;
            case Headers: properties.Headers = HeaderCodec.Read(ref reader) as IDictionary<string, object?>; break;
            default: HeaderCodec.Read(ref reader); break;
        }
    }
}
