namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>One of the listeners that take connections over TCP.</summary>
/// <param name="Setting">The name of its setting.</param>
/// <param name="Protocol">What the log calls it.</param>
/// <param name="DefaultPort">For an address that has none.</param>
/// <param name="AddressIn">Reads its setting.</param>
internal sealed record ListenerKind(string Setting, string Protocol, int DefaultPort, Func<BrokerSettings, string?> AddressIn)
{
    public static ListenerKind Mqtt { get; } = new(nameof(Mqtt), "MQTT", 1883, it => it.Mqtt);

    public static ListenerKind MqttTls { get; } = new(nameof(MqttTls), "MQTT with TLS", 8883, it => it.MqttTls) { HasTls = true };

    public static ListenerKind Amqp { get; } = new(nameof(Amqp), "AMQP", 5672, it => it.Amqp) { IsAmqp = true };

    public static ListenerKind AmqpTls { get; } =
        new(nameof(AmqpTls), "AMQP with TLS", 5671, it => it.AmqpTls) { HasTls = true, IsAmqp = true };

    public static ListenerKind WebSocket { get; } = new(nameof(WebSocket), "WebSocket", 8080, it => it.WebSocket) { IsWebSocket = true };

    public static ListenerKind WebSocketTls { get; } =
        new(nameof(WebSocketTls), "WebSocket with TLS", 443, it => it.WebSocketTls) { HasTls = true, IsWebSocket = true };

    public static ListenerKind[] All => [Mqtt, MqttTls, Amqp, AmqpTls, WebSocket, WebSocketTls];

    public bool HasTls { get; private init; }

    public bool IsAmqp { get; private init; }

    public bool IsWebSocket { get; private init; }
}
