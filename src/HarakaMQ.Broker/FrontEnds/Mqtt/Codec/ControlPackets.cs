using System.Text;

namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

// Each of these is valid only if its reader has not failed.

/// <summary>PUBACK, PUBREC, PUBREL or PUBCOMP: sections 3.4 to 3.7.</summary>
internal readonly record struct AckPacket(ushort PacketId, bool IsRefusal)
{
    private static ReadOnlySpan<byte> PublishCodes => [0, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99];

    private static ReadOnlySpan<byte> ReleaseCodes => [0, 0x92];

    public static AckPacket Read(ref MqttReader reader, PacketType type, MqttVersion version)
    {
        ushort id = reader.ReadPacketId();
        byte code = version == MqttVersion.V5 && !reader.Rest.IsEmpty ? reader.ReadByte() : default;
        reader.Require(
            (type is PacketType.PubAck or PacketType.PubRec ? PublishCodes : ReleaseCodes).Contains(code), ReasonCode.ProtocolError);
        if (!reader.Rest.IsEmpty)
            Properties.Read(ref reader, version, PropertyId.ReasonString);
        reader.Require(reader.Rest.IsEmpty);
        return new AckPacket(id, code >= (byte)ReasonCode.UnspecifiedError);
    }
}

/// <summary>Section 3.14. Only a normal disconnection discards the will.</summary>
internal readonly record struct DisconnectPacket(bool IsNormal, uint? SessionExpirySeconds)
{
    public static DisconnectPacket Read(ref MqttReader reader, MqttVersion version)
    {
        byte code = version == MqttVersion.V5 && !reader.Rest.IsEmpty ? reader.ReadByte() : default;
        Properties properties = reader.Rest.IsEmpty
            ? default
            : Properties.Read(ref reader, version, PropertyId.SessionExpiry, PropertyId.ReasonString, PropertyId.ServerReference);
        reader.Require(reader.Rest.IsEmpty);
        return new DisconnectPacket(code == 0, properties.NumberOf(PropertyId.SessionExpiry));
    }
}

/// <summary>A filter as a client wrote it, with the options of section 3.8.3.1.</summary>
internal readonly record struct RequestedFilter(string? Share, string Filter, byte Options)
{
    public int Qos => Options & 3;

    public bool NoLocal => (Options & 4) != 0;

    public bool RetainAsPublished => (Options & 8) != 0;

    public int RetainHandling => Options >> 4;
}

/// <summary>SUBSCRIBE or UNSUBSCRIBE: sections 3.8 and 3.10.</summary>
internal sealed record SubscribePacket(ushort PacketId, int SubscriptionId, List<RequestedFilter> Filters)
{
    public const int MaxFilters = 4096;

    public static SubscribePacket Read(ref MqttReader reader, PacketType type, MqttVersion version)
    {
        bool hasOptions = type == PacketType.Subscribe;
        ushort id = reader.ReadPacketId();
        Properties properties = Properties.Read(ref reader, version, hasOptions ? [PropertyId.SubscriptionId] : []);
        var packet = new SubscribePacket(id, (int)(properties.NumberOf(PropertyId.SubscriptionId) ?? 0), []);
        do
        {
            string text = Encoding.UTF8.GetString(reader.ReadText());
            byte options = hasOptions ? reader.ReadByte() : default;
            reader.Require(Topics.IsFilter(text));
            reader.Require(Topics.TrySplitShare(text, out string? share, out string filter), ReasonCode.ProtocolError);
            var requested = new RequestedFilter(share, filter, options);
            reader.Require(version == MqttVersion.V5 ? requested is { Qos: <= 2, RetainHandling: <= 2 } : options <= 2);
            reader.Require(share is null || !requested.NoLocal, ReasonCode.ProtocolError);
            reader.Require(packet.Filters.Count < MaxFilters, ReasonCode.QuotaExceeded);
            packet.Filters.Add(requested);
        }
        while (!reader.Rest.IsEmpty);

        return packet;
    }
}
