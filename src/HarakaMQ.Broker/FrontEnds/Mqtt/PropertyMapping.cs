using System.Buffers;
using System.Buffers.Text;
using System.Text;
using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Turns the properties of a PUBLISH into a stored message's, and back. Each result is valid until the next call.</summary>
internal sealed class PropertyMapping
{
    // Native correlation ids are text, so other data travels in one as this and its Base64.
    private const string BinaryPrefix = "base64:";

    private static readonly byte[][] QosAlone = [[PropertyNumbers.Mqtt, 0], [PropertyNumbers.Mqtt, 1], [PropertyNumbers.Mqtt, 2]];

    private readonly ArrayBufferWriter<byte> _bytes = new();
    private readonly ArrayBufferWriter<byte> _stored = new();

    /// <summary>Any other message is stored exactly once, which is QoS 2.</summary>
    public static int QosOf(ReadOnlySpan<byte> stored) => stored is [PropertyNumbers.Mqtt, var flags, ..] ? Math.Min(2, flags & 3) : 2;

    /// <param name="packet">The message.</param>
    /// <param name="replyTo">Where a native client may answer it.</param>
    public byte[] ToStored(in PublishPacket packet, string? replyTo)
    {
        if (packet.Properties.Bytes.IsEmpty)
            return QosAlone[packet.Qos];

        _stored.ResetWrittenCount();
        var writer = new MessagePackWriter(_stored);
        writer.Write(PropertyNumbers.Mqtt);
        writer.Write(packet.Qos | (packet.Properties.Has(PropertyId.ResponseTopic) ? PropertyNumbers.RequestFlag : 0));
        if (replyTo is not null)
            WriteText(ref writer, PropertyNumbers.ReplyTo, Encoding.UTF8.GetBytes(replyTo));

        int headers = 0;
        for (var reader = new MqttReader(packet.Properties.Bytes); !reader.Rest.IsEmpty;)
        {
            Property property = Property.Read(ref reader);
            headers += property.Id == PropertyId.User ? 1 : 0;
            Store(ref writer, property);
        }

        if (headers > 0)
            StoreHeaders(ref writer, packet.Properties, headers);
        writer.Flush();
        return [.. _stored.WrittenSpan];
    }

    /// <summary>Takes untrusted bytes, and gives what comes before any fault in them.</summary>
    public ReadOnlySpan<byte> ToMqtt(ReadOnlySpan<byte> stored)
    {
        if (stored is [] or [PropertyNumbers.Mqtt, _])
            return default;

        _bytes.ResetWrittenCount();
        _stored.ResetWrittenCount();
        _stored.Write(stored);
        try
        {
            ulong seen = 0;
            for (var reader = new MessagePackReader(_stored.WrittenMemory); !reader.End;)
            {
                byte number = reader.ReadByte();
                MessagePackReader value = reader.CreatePeekReader();
                PackBuffer.SkipFields(ref reader, count: 1);

                // A client must hang up on a property that stands twice.
                bool isSuperfluous = (seen & (1ul << number)) != 0 || number == (stored[0] == PropertyNumbers.Mqtt
                    ? PropertyNumbers.ReplyTo : PropertyNumbers.ResponseTopic);
                if (!isSuperfluous)
                    Restore(number, ref value);
                seen |= 1ul << number;
            }
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            // As a native subscriber does, the client gets the message without the rest.
        }

        return _bytes.WrittenSpan;
    }

    private static void Store(ref MessagePackWriter writer, in Property property)
    {
        switch (property.Id)
        {
            case PropertyId.PayloadFormat:
                writer.Write(PropertyNumbers.PayloadFormat);
                writer.Write(property.Number);
                break;
            case PropertyId.ContentType:
                WriteText(ref writer, PropertyNumbers.ContentType, property.Bytes);
                break;
            case PropertyId.ResponseTopic:
                WriteText(ref writer, PropertyNumbers.ResponseTopic, property.Bytes);
                break;
            case PropertyId.CorrelationData:
                string text = MqttReader.IsText(property.Bytes) && Encoding.UTF8.GetString(property.Bytes) is var plain
                    && !plain.StartsWith(BinaryPrefix, StringComparison.Ordinal)
                        ? plain : BinaryPrefix + Convert.ToBase64String(property.Bytes);
                WriteText(ref writer, PropertyNumbers.CorrelationId, Encoding.UTF8.GetBytes(text));
                break;
        }
    }

    // A name may stand twice, and the order counts (section 3.3.2.3.7). A native reader keeps the last.
    private static void StoreHeaders(ref MessagePackWriter writer, in Properties properties, int count)
    {
        writer.Write(PropertyNumbers.Headers);
        writer.WriteMapHeader(count);
        for (var reader = new MqttReader(properties.Bytes); !reader.Rest.IsEmpty;)
        {
            if (Property.Read(ref reader) is not { Id: PropertyId.User } header)
                continue;

            writer.WriteString(header.Name);
            writer.WriteString(header.Bytes);
        }
    }

    private static void WriteText(ref MessagePackWriter writer, byte number, ReadOnlySpan<byte> text)
    {
        writer.Write(number);
        writer.WriteString(text);
    }

    private static byte[] ToCorrelationData(string id) =>
        id.StartsWith(BinaryPrefix, StringComparison.Ordinal) && Base64.IsValid(id.AsSpan(BinaryPrefix.Length))
            ? Convert.FromBase64String(id[BinaryPrefix.Length..])
            : Encoding.UTF8.GetBytes(id);

    // What is not plain text becomes JSON, in which that too can be told from a number.
    private static ReadOnlySpan<byte> ReadAsText(scoped ref MessagePackReader reader)
    {
        MessagePackReader peek = reader.CreatePeekReader();
        ReadOnlySequence<byte> value = reader.ReadRaw();
        return peek.NextMessagePackType == MessagePackType.String && peek.TryReadStringSpan(out ReadOnlySpan<byte> text)
            && MqttReader.IsText(text)
            ? text
            : Encoding.UTF8.GetBytes(MessagePackSerializer.ConvertToJson(value));
    }

    private void Restore(byte number, ref MessagePackReader value)
    {
        switch (number)
        {
            case PropertyNumbers.PayloadFormat:
                _bytes.Write([(byte)PropertyId.PayloadFormat, Math.Min((byte)1, value.ReadByte())]);
                break;
            case PropertyNumbers.ContentType:
                Add(PropertyId.ContentType, default, ReadAsText(ref value));
                break;
            case PropertyNumbers.CorrelationId when value.ReadString() is { } id:
                Add(PropertyId.CorrelationData, default, ToCorrelationData(id));
                break;
            case PropertyNumbers.ResponseTopic:
                Add(PropertyId.ResponseTopic, default, ReadAsText(ref value));
                break;
            case PropertyNumbers.ReplyTo when value.ReadString() is { } queue
                && queue.StartsWith(Names.GeneratedPrefix, StringComparison.Ordinal):
                Add(PropertyId.ResponseTopic, default,
                    Encoding.UTF8.GetBytes(TopicMapping.ReplyPrefix + queue[Names.GeneratedPrefix.Length..]));
                break;
            case PropertyNumbers.Headers when value.NextMessagePackType == MessagePackType.Map:
                for (int left = value.ReadMapHeader(); left > 0; left--)
                    Add(PropertyId.User, ReadAsText(ref value), ReadAsText(ref value));
                break;
        }
    }

    // What a client would hang up on is left out.
    private void Add(PropertyId id, ReadOnlySpan<byte> name, ReadOnlySpan<byte> value)
    {
        bool isValid = Math.Max(name.Length, value.Length) <= ushort.MaxValue && MqttReader.IsText(name)
            && (id == PropertyId.CorrelationData || MqttReader.IsText(value)) && (id != PropertyId.ResponseTopic || Topics.IsName(value));
        if (!isValid)
            return;

        var writer = new WireWriter(_bytes.GetSpan(1 + (2 * sizeof(ushort)) + name.Length + value.Length));
        writer.WriteByte((byte)id);
        if (id == PropertyId.User)
            writer.WriteBinary(name);
        writer.WriteBinary(value);
        _bytes.Advance(writer.Length);
    }
}
