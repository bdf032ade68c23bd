using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Channels;

namespace HarakaMQ.Client;

// The settings that RabbitMQ programs set. Each has its effect, or takes only the value that describes what HarakaMQ does.
public sealed partial class ConnectionFactory
{
    /// <summary>The only <see cref="UserName"/>.</summary>
    public const string DefaultUser = Guest;

    /// <summary>The only <see cref="Password"/>.</summary>
    public const string DefaultPass = Guest;

    /// <summary>The only <see cref="VirtualHost"/>.</summary>
    public const string DefaultVHost = "/";

    private const string Guest = "guest";

    /// <summary>
    /// <see cref="HostName"/> and <see cref="Port"/> as <c>haraka://host:port</c> or <c>amqp://host:port</c>. The default port is
    /// 11100.
    /// </summary>
    public Uri Uri
    {
        // HostName may have a port of its own. A configuration binder reads this property and sets it again.
        get => new($"haraka://{(HostAndPort.TryParse(HostName, EffectivePort, out HostAndPort at) ? at : new(HostName, EffectivePort))}");
        set
        {
            ArgumentNullException.ThrowIfNull(value);
            if (value.Scheme is not ("haraka" or "amqp") || value.Query != "")
            {
                string what = value.Query != "" ? $"options in a Uri ('{value.Query}')" : $"the scheme '{value.Scheme}'";
                throw ChannelArguments.NotSupported(what, "Write haraka://host:port.");
            }

            string[] user = [.. value.UserInfo.Split(':', 2).Select(Uri.UnescapeDataString)];
            HostName = value.Host == "" ? "localhost" : value.IdnHost;
            Port = value.Port;
            UserName = user[0] == "" ? Guest : user[0];
            Password = user.ElementAtOrDefault(1) ?? Guest;
            VirtualHost = value.AbsolutePath.Length > 1 ? Uri.UnescapeDataString(value.AbsolutePath[1..]) : "/";
        }
    }

    /// <summary>Only <c>guest</c>: this client has an <see cref="AccessKey"/> in place of a login.</summary>
    public string UserName { get; set; } = Guest;

    /// <summary>Only <c>guest</c>: this client has an <see cref="AccessKey"/> in place of a login.</summary>
    public string Password { get; set; } = Guest;

    /// <summary>Only <c>/</c>.</summary>
    public string VirtualHost { get; set; } = "/";

    /// <summary>
    /// A label for <see cref="IConnection.ClientProvidedName"/>. It is not the <see cref="ClientId"/>, and need not be unique.
    /// </summary>
    public string? ClientProvidedName { get; set; }

    /// <summary>Labels for <see cref="IConnection.ClientProperties"/>. They are known to the client only.</summary>
    public IDictionary<string, object?> ClientProperties { get; set; } = new Dictionary<string, object?>();

    /// <summary><see cref="HostName"/> and <see cref="Port"/> together.</summary>
    public AmqpTcpEndpoint Endpoint
    {
        get => new(HostName, Port);
        set => (HostName, Port) = value ?? throw new ArgumentNullException(nameof(value));
    }

    /// <summary>Twice <see cref="KeepAlive"/>, as RabbitMQ sends two heartbeats in this time.</summary>
    public TimeSpan RequestedHeartbeat
    {
        get => 2 * KeepAlive;
        set => KeepAlive = value / 2;
    }

    /// <summary>How many of a channel's handlers may run at once, unless its options say otherwise.</summary>
    public ushort ConsumerDispatchConcurrency { get; set; } = 1;

    /// <summary>Only true: a connection always recovers.</summary>
    public bool AutomaticRecoveryEnabled { get; set; } = true;

    /// <summary>Only true: a connection always restores its queues, bindings and consumers.</summary>
    public bool TopologyRecoveryEnabled { get; set; } = true;

    /// <summary>Has nothing to act on: an unreachable broker is probed at least every five seconds, for a few bytes.</summary>
    public TimeSpan NetworkRecoveryInterval { get; set; } = TimeSpan.FromSeconds(5);

    /// <summary>Has nothing to act on: opening a connection does not wait for a broker.</summary>
    public TimeSpan RequestedConnectionTimeout { get; set; } = TimeSpan.FromSeconds(30);

    /// <inheritdoc cref="RequestedConnectionTimeout"/>
    public TimeSpan HandshakeContinuationTimeout { get; set; } = TimeSpan.FromSeconds(10);

    /// <summary>Has nothing to act on: blocking and asynchronous consumers both always work.</summary>
    public bool DispatchConsumersAsync { get; set; }

    private int EffectivePort => Port == AmqpTcpEndpoint.UseDefaultPort ? Limits.DefaultPort : Port;

    private void RefuseUnsupported()
    {
        if (UserName != Guest || Password != Guest)
            throw ChannelArguments.NotSupported("UserName and Password", "Those are for MQTT and AMQP: leave them out, and set AccessKey.");
        if (VirtualHost != "/")
            throw ChannelArguments.NoVirtualHosts(VirtualHost);

        if (!AutomaticRecoveryEnabled || !TopologyRecoveryEnabled)
        {
            string setting = AutomaticRecoveryEnabled ? nameof(TopologyRecoveryEnabled) : nameof(AutomaticRecoveryEnabled);
            throw ChannelArguments.NotSupported($"{setting} = false", "A connection always recovers: leave it out.");
        }
    }
}
