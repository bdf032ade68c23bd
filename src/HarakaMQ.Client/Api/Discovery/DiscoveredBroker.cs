using System.Net;

namespace HarakaMQ.Client;

/// <summary>What a host on the local network says of itself. Only an access key shows whether it is the broker that you want.</summary>
public sealed class DiscoveredBroker
{
    internal DiscoveredBroker(string name, IPEndPoint endPoint, int? mqttPort, int? mqttTlsPort) =>
        (Name, EndPoint, MqttPort, MqttTlsPort) = (name, endPoint, mqttPort, mqttTlsPort);

    /// <summary>The name in its settings. It need not be unique.</summary>
    public string Name { get; }

    /// <summary>Where to connect to it.</summary>
    public IPEndPoint EndPoint { get; }

    /// <summary>Its port for MQTT at the same address, or null.</summary>
    public int? MqttPort { get; }

    /// <summary>Its port for MQTT inside TLS, or null.</summary>
    public int? MqttTlsPort { get; }
}
