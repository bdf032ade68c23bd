namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>A packet's properties, which have been checked. Before MQTT 5 there are none.</summary>
internal readonly ref struct Properties
{
    private readonly ulong _present;

    private Properties(ReadOnlySpan<byte> bytes, ulong present)
    {
        Bytes = bytes;
        _present = present;
    }

    public ReadOnlySpan<byte> Bytes { get; }

    /// <summary>User properties are allowed in every packet, and only they may be repeated.</summary>
    public static Properties Read(scoped ref MqttReader reader, MqttVersion version, params scoped ReadOnlySpan<PropertyId> allowed)
    {
        if (version != MqttVersion.V5)
            return default;

        ReadOnlySpan<byte> bytes = reader.ReadBytes(reader.ReadVarint());
        ulong present = 0;
        var each = new MqttReader(bytes);
        while (!each.Rest.IsEmpty)
        {
            Property property = Property.Read(ref each);
            bool isUser = property.Id == PropertyId.User;
            each.Require(isUser || allowed.Contains(property.Id));
            each.Require(isUser || ((present & BitOf(property.Id)) == 0 && property.IsInRange), ReasonCode.ProtocolError);
            present |= BitOf(property.Id);
        }

        reader.Require(!each.Failed, each.Error);
        return reader.Failed ? default : new Properties(bytes, present);
    }

    public bool Has(PropertyId id) => (_present & BitOf(id)) != 0;

    public uint? NumberOf(PropertyId id) => Has(id) ? Find(id).Number : null;

    public ReadOnlySpan<byte> BytesOf(PropertyId id) => Has(id) ? Find(id).Bytes : default;

    private static ulong BitOf(PropertyId id) => 1ul << (int)id;

    private Property Find(PropertyId id)
    {
        for (var reader = new MqttReader(Bytes); ;)
        {
            if (Property.Read(ref reader) is var property && property.Id == id)
                return property;
        }
    }
}
