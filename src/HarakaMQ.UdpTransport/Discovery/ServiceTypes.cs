namespace HarakaMQ.UdpTransport.Discovery;

/// <summary>The names under which brokers are found.</summary>
internal static class ServiceTypes
{
    public const string Native = "_haraka._udp.local";
    public const string Mqtt = "_mqtt._tcp.local";
    public const string MqttTls = "_secure-mqtt._tcp.local";

    /// <summary>What the text of a broker's record begins with.</summary>
    public const string NameKey = "name=";
}
