namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Section 3.3.</summary>
internal readonly ref struct PublishPacket
{
    private const int RetainFlag = 1;
    private const int DuplicateFlag = 8;

    /// <summary>Empty if an alias stands for it.</summary>
    public ReadOnlySpan<byte> Topic { get; init; }

    public int Qos { get; init; }

    public bool Retain { get; init; }

    public ushort PacketId { get; init; }

    public Properties Properties { get; init; }

    public ReadOnlySpan<byte> Payload { get; init; }

    public static byte FirstByteOf(int qos, bool retain, bool isDuplicate) =>
        (byte)(FixedHeader.FirstByteOf(PacketType.Publish) | (isDuplicate ? DuplicateFlag : 0) | (qos << 1) | (retain ? RetainFlag : 0));

    /// <summary>Valid only if the reader has not failed.</summary>
    public static PublishPacket Read(scoped ref MqttReader reader, byte first, MqttVersion version)
    {
        int qos = (first >> 1) & 3;
        reader.Require(qos is 1 or 2 || (qos == 0 && (first & DuplicateFlag) == 0));
        var packet = new PublishPacket
        {
            Qos = qos,
            Retain = (first & RetainFlag) != 0,
            Topic = reader.ReadText(),
            PacketId = qos > 0 ? reader.ReadPacketId() : default,
            Properties = Properties.Read(
                ref reader, version, PropertyId.PayloadFormat, PropertyId.MessageExpiry, PropertyId.TopicAlias, PropertyId.ResponseTopic,
                PropertyId.CorrelationData, PropertyId.ContentType, PropertyId.SubscriptionId),
            Payload = reader.Rest,
        };
        reader.Require(packet.Topic.IsEmpty || Topics.IsName(packet.Topic));
        reader.Require(!packet.Topic.IsEmpty || packet.Properties.Has(PropertyId.TopicAlias), ReasonCode.ProtocolError);
        reader.Require(!packet.Properties.Has(PropertyId.SubscriptionId), ReasonCode.ProtocolError);
        return packet;
    }
}
