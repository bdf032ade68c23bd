namespace HarakaMQ.Protocol.Commands;

/// <summary>The numbers of the message properties that brokers write or read. Each is followed by its value.</summary>
internal static class PropertyNumbers
{
    public const byte AppId = 0;
    public const byte ClusterId = 1;
    public const byte ContentEncoding = 2;
    public const byte ContentType = 3;
    public const byte CorrelationId = 4;
    public const byte Expiration = 5;
    public const byte MessageId = 6;
    public const byte ReplyTo = 7;
    public const byte Type = 8;
    public const byte UserId = 9;
    public const byte DeliveryMode = 20;
    public const byte Priority = 21;
    public const byte Timestamp = 22;
    public const byte Headers = 23;

    /// <summary>Comes first in a message from MQTT: its QoS, plus <see cref="RequestFlag"/> if it has a response topic.</summary>
    public const byte Mqtt = 24;

    public const byte ResponseTopic = 25;
    public const byte PayloadFormat = 26;

    public const byte RequestFlag = 4;

    // The extension types of header values, each of 64-bit little-endian numbers.
    public const sbyte DecimalExtension = 1;
    public const sbyte TimestampExtension = 2;
}
