using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

internal static class MqttLimits
{
    /// <summary>How many QoS 1 and 2 messages may be under way in each direction. Clients before MQTT 5 may send more, and wait.</summary>
    public const int InFlight = 1024;

    public const int TopicAliases = 64;

    public const int PublishBytes = Limits.MaxMessageBytes;

    /// <summary>Small, because anyone can send one.</summary>
    public const int ConnectBytes = 32 * 1024;

    public const int OtherPacketBytes = 256 * 1024;

    /// <summary>From the first byte to the CONNACK.</summary>
    public static readonly TimeSpan ConnectTime = TimeSpan.FromSeconds(10);
}
