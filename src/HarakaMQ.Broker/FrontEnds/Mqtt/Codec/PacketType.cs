namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Sections in this folder are those of MQTT 5.0. These are of 2.1.2.</summary>
internal enum PacketType : byte
{
    Reserved = 0,
    Connect = 1,
    ConnAck = 2,
    Publish = 3,
    PubAck = 4,
    PubRec = 5,
    PubRel = 6,
    PubComp = 7,
    Subscribe = 8,
    SubAck = 9,
    Unsubscribe = 10,
    UnsubAck = 11,
    PingReq = 12,
    PingResp = 13,
    Disconnect = 14,
    Auth = 15,
}

internal enum MqttVersion : byte
{
    V31 = 3,
    V311 = 4,
    V5 = 5,
}
