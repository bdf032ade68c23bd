namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Section 2.2.2.2.</summary>
internal enum PropertyId : byte
{
    PayloadFormat = 1,
    MessageExpiry = 2,
    ContentType = 3,
    ResponseTopic = 8,
    CorrelationData = 9,
    SubscriptionId = 11,
    SessionExpiry = 17,
    AssignedClientId = 18,
    AuthenticationMethod = 21,
    AuthenticationData = 22,
    RequestProblemInformation = 23,
    WillDelay = 24,
    RequestResponseInformation = 25,
    ServerReference = 28,
    ReasonString = 31,
    ReceiveMaximum = 33,
    TopicAliasMaximum = 34,
    TopicAlias = 35,
    User = 38,
    MaximumPacketSize = 39,
}

/// <summary>One property of a packet: a number, bytes, or for a user property its name and its value.</summary>
internal readonly ref struct Property
{
    public PropertyId Id { get; private init; }

    public uint Number { get; private init; }

    public ReadOnlySpan<byte> Name { get; private init; }

    public ReadOnlySpan<byte> Bytes { get; private init; }

    public bool IsInRange => Id switch
    {
        PropertyId.PayloadFormat or PropertyId.RequestProblemInformation or PropertyId.RequestResponseInformation => Number <= 1,
        PropertyId.SubscriptionId or PropertyId.ReceiveMaximum or PropertyId.MaximumPacketSize => Number > 0,
        PropertyId.ResponseTopic => Topics.IsName(Bytes),
        _ => true,
    };

    public static Property Read(scoped ref MqttReader reader)
    {
        var id = (PropertyId)reader.ReadByte();
        return id switch
        {
            PropertyId.PayloadFormat or PropertyId.RequestProblemInformation or PropertyId.RequestResponseInformation =>
                new Property { Id = id, Number = reader.ReadByte() },
            PropertyId.ReceiveMaximum or PropertyId.TopicAliasMaximum or PropertyId.TopicAlias =>
                new Property { Id = id, Number = reader.ReadUInt16() },
            PropertyId.MessageExpiry or PropertyId.SessionExpiry or PropertyId.WillDelay or PropertyId.MaximumPacketSize =>
                new Property { Id = id, Number = reader.ReadUInt32() },
            PropertyId.SubscriptionId => new Property { Id = id, Number = (uint)reader.ReadVarint() },
            PropertyId.CorrelationData or PropertyId.AuthenticationData => new Property { Id = id, Bytes = reader.ReadBinary() },
            PropertyId.User => new Property { Id = id, Name = reader.ReadText(), Bytes = reader.ReadText() },
            _ => new Property { Id = id, Bytes = reader.ReadText() },
        };
    }
}
