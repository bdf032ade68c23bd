namespace HarakaMQ.Protocol.Commands;

/// <summary>The numbers of the message properties that brokers write or read. Each is followed by its value.</summary>
internal static class PropertyNumbers
{
    public const byte ContentType = 3;
    public const byte CorrelationId = 4;
    public const byte ReplyTo = 7;
    public const byte Headers = 23;

    /// <summary>Comes first in a message from MQTT: its QoS, plus <see cref="RequestFlag"/> if it has a response topic.</summary>
    public const byte Mqtt = 24;

    public const byte ResponseTopic = 25;
    public const byte PayloadFormat = 26;

    public const byte RequestFlag = 4;
}
