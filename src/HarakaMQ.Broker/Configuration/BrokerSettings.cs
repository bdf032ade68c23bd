using HarakaMQ.Engine.Configuration;

namespace HarakaMQ.Broker;

/// <summary>How a broker runs. Every setting is optional.</summary>
public sealed class BrokerSettings
{
    /// <summary>The broker's name in its status. The default is the machine's.</summary>
    public string Name { get; set; } = Environment.MachineName;

    /// <summary>
    /// The UDP address to listen on, as <c>ADDRESS:PORT</c>. The default, <c>localhost:11100</c>, is both loopback
    /// addresses. Port 0 takes a free one.
    /// </summary>
    /// <remarks>A member of a cluster listens by default at its address in <see cref="ClusterSettings.Members"/>.</remarks>
    public string Listen
    {
        get => HasListen ? field : "localhost:11100";
        set
        {
            field = value;
            HasListen = true;
        }
    } = "";

    /// <summary>
    /// The TCP address of the dashboard, <c>/api</c>, <c>/metrics</c> and <c>/healthz</c>, as <c>ADDRESS:PORT</c>. With null, the
    /// default, or <c>off</c>, there are none. Any address but loopback needs a <see cref="SecretFile"/>.
    /// </summary>
    public string? Http { get; set; }

    /// <summary>
    /// The TCP address for MQTT, as <c>ADDRESS:PORT</c>. A port alone is on loopback. With null, the default, or <c>off</c>, there is
    /// none. As with <see cref="Listen"/>, any address but loopback needs a <see cref="SecretFile"/> or <see cref="AllowAnonymous"/>.
    /// </summary>
    public string? Mqtt { get; set; }

    /// <summary>As <see cref="Mqtt"/>, inside TLS. It needs a <see cref="Certificate"/>.</summary>
    public string? MqttTls { get; set; }

    /// <summary>As <see cref="Mqtt"/>, for AMQP 0-9-1, which RabbitMQ's clients speak.</summary>
    public string? Amqp { get; set; }

    /// <summary>As <see cref="Amqp"/>, inside TLS. It needs a <see cref="Certificate"/>.</summary>
    public string? AmqpTls { get; set; }

    /// <summary>As <see cref="Mqtt"/>, for WebSocket: MQTT at <c>/mqtt</c>, and the native protocol at <c>/haraka</c>.</summary>
    public string? WebSocket { get; set; }

    /// <summary>As <see cref="WebSocket"/>, inside TLS. It needs a <see cref="Certificate"/>.</summary>
    public string? WebSocketTls { get; set; }

    /// <summary>What the listeners with TLS show. Renewed files are picked up without a restart.</summary>
    public CertificateSettings? Certificate { get; set; }

    /// <summary>How many connections those listeners hold together. The default is 20,000.</summary>
    public int MaxConnections { get; set; } = 20_000;

    /// <summary>Announces the broker and its MQTT ports on the local network, by DNS-SD over IPv4.</summary>
    public bool Advertise { get; set; }

    /// <summary>The folder for the log and the checkpoints.</summary>
    public string DataDirectory { get; set; } = "data";

    /// <summary>
    /// The file that <c>haraka key init</c> wrote. With one, every session is encrypted and every client needs an access key.
    /// </summary>
    public string? SecretFile { get; set; }

    /// <summary>Allows listening beyond loopback without a secret, where anyone who reaches the port can publish and subscribe.</summary>
    public bool AllowAnonymous { get; set; }

    /// <summary>The size of the log at which publishes wait until subscribers have drained some of it. The default is 10 GiB.</summary>
    public long MaxDiskBytes { get; set; } = EngineOptions.DefaultMaxDiskBytes;

    /// <summary>How long a silent client and its subscriptions are remembered, not counting downtime. The default is 30 days.</summary>
    public TimeSpan ClientValidity { get; set; } = EngineOptions.DefaultClientValidity;

    /// <summary>The cluster that this broker is a member of. The default is none: it stands alone.</summary>
    public ClusterSettings? Cluster { get; set; }

    /// <summary>The hub that this broker is a site of. The default is none.</summary>
    public UplinkSettings? Uplink { get; set; }

    /// <summary>The address to use while <see cref="Http"/> is null. The broker runs without a dashboard if that port is in use.</summary>
    internal string? DefaultHttp { get; set; }

    internal bool HasListen { get; private set; }
}
