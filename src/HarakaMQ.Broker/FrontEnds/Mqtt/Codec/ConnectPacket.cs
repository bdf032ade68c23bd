using System.Text;

namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Section 3.1. It outlasts its bytes, since a login takes time.</summary>
internal sealed record ConnectPacket(MqttVersion Version, bool CleanStart, int KeepAliveSeconds)
{
    public const uint NeverExpires = uint.MaxValue;

    // Mosquitto's bridges set this in the version, to be spared their own messages.
    private const int BridgeFlag = 0x80;

    [Flags]
    private enum Flags
    {
        Reserved = 1,
        CleanStart = 2,
        Will = 4,
        WillQos = 8 | 16,
        WillRetain = 32,
        Password = 64,
        UserName = 128,
    }

    public bool IsBridge { get; init; }

    public string ClientId { get; init; } = "";

    public string? UserName { get; init; }

    public byte[] Password { get; init; } = [];

    public WillMessage? Will { get; init; }

    public uint SessionExpirySeconds { get; init; }

    public int ReceiveMaximum { get; init; }

    public uint MaximumPacketSize { get; init; }

    public int TopicAliasMaximum { get; init; }

    public bool HasAuthenticationMethod { get; init; }

    /// <summary>Valid only if the reader has not failed.</summary>
    public static ConnectPacket Read(ref MqttReader reader)
    {
        ReadOnlySpan<byte> protocol = reader.ReadText();
        int level = reader.ReadByte();
        var version = (MqttVersion)(level & ~BridgeFlag);
        bool isOldName = protocol.SequenceEqual("MQIsdp"u8);
        reader.Require(isOldName || protocol.SequenceEqual("MQTT"u8));
        reader.Require(
            isOldName ? version == MqttVersion.V31 : version is MqttVersion.V311 or MqttVersion.V5, ReasonCode.UnsupportedProtocolVersion);

        var flags = (Flags)reader.ReadByte();
        reader.Require(version == MqttVersion.V31 || AreValid(flags, version));
        var packet = new ConnectPacket(version, flags.HasFlag(Flags.CleanStart), reader.ReadUInt16());
        Properties properties = Properties.Read(
            ref reader, version, PropertyId.SessionExpiry, PropertyId.ReceiveMaximum, PropertyId.MaximumPacketSize,
            PropertyId.TopicAliasMaximum, PropertyId.RequestResponseInformation, PropertyId.RequestProblemInformation,
            PropertyId.AuthenticationMethod, PropertyId.AuthenticationData);
        bool hasMethod = properties.Has(PropertyId.AuthenticationMethod);
        reader.Require(hasMethod || !properties.Has(PropertyId.AuthenticationData), ReasonCode.ProtocolError);
        bool lasts = version != MqttVersion.V5 && !packet.CleanStart;
        packet = packet with
        {
            IsBridge = level >= BridgeFlag,
            SessionExpirySeconds = lasts ? NeverExpires : properties.NumberOf(PropertyId.SessionExpiry) ?? 0,
            ReceiveMaximum = (int)(properties.NumberOf(PropertyId.ReceiveMaximum) ?? ushort.MaxValue),
            MaximumPacketSize = properties.NumberOf(PropertyId.MaximumPacketSize) ?? uint.MaxValue,
            TopicAliasMaximum = (int)(properties.NumberOf(PropertyId.TopicAliasMaximum) ?? 0),
            HasAuthenticationMethod = hasMethod,
            ClientId = Encoding.UTF8.GetString(reader.ReadText()),
            Will = flags.HasFlag(Flags.Will) ? ReadWill(ref reader, version, flags) : null,
            UserName = flags.HasFlag(Flags.UserName) ? Encoding.UTF8.GetString(reader.ReadText()) : null,
            Password = flags.HasFlag(Flags.Password) ? reader.ReadBinary().ToArray() : [],
        };
        reader.Require(reader.Rest.IsEmpty);
        return packet;
    }

    private static bool AreValid(Flags flags, MqttVersion version) => !flags.HasFlag(Flags.Reserved)
        && (flags.HasFlag(Flags.Will) || (flags & (Flags.WillQos | Flags.WillRetain)) == 0)
        && (version == MqttVersion.V5 || flags.HasFlag(Flags.UserName) || !flags.HasFlag(Flags.Password));

    private static WillMessage ReadWill(ref MqttReader reader, MqttVersion version, Flags flags)
    {
        ReadOnlySpan<byte> start = reader.Rest;
        uint delay = WillMessage.ReadProperties(ref reader, version).NumberOf(PropertyId.WillDelay) ?? 0;
        byte[] properties = start[..^reader.Rest.Length].ToArray();
        var will = new WillMessage(
            reader.ReadText().ToArray(), reader.ReadBinary().ToArray(), (int)(flags & Flags.WillQos) >> 3, flags.HasFlag(Flags.WillRetain),
            delay, properties);
        reader.Require(will.Qos <= 2 && Topics.IsName(will.Topic));
        return will;
    }
}

internal sealed record WillMessage(byte[] Topic, byte[] Payload, int Qos, bool Retain, uint DelaySeconds, byte[] PropertyBytes)
{
    public static Properties ReadProperties(scoped ref MqttReader reader, MqttVersion version) => Properties.Read(
        ref reader, version, PropertyId.WillDelay, PropertyId.PayloadFormat, PropertyId.MessageExpiry, PropertyId.ContentType,
        PropertyId.ResponseTopic, PropertyId.CorrelationData);

    public PublishPacket ToPublish(MqttVersion version)
    {
        var reader = new MqttReader(PropertyBytes);
        Properties properties = ReadProperties(ref reader, version);
        return new PublishPacket { Topic = Topic, Payload = Payload, Qos = Qos, Retain = Retain, Properties = properties };
    }
}
