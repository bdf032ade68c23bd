using HarakaMQ.Client.Api.RabbitMq;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client;

// The settings that RabbitMQ programs set. Each has its effect, or takes only the value that describes what HarakaMQ does.
public sealed partial class ConnectionFactory
{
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
                throw Arguments.NotSupported(what, "Write haraka://host:port.");
            }

            string[] user = [.. value.UserInfo.Split(':', 2).Select(Uri.UnescapeDataString)];
            HostName = value.Host == "" ? "localhost" : value.IdnHost;
            Port = value.Port;
            UserName = user[0] == "" ? Guest : user[0];
            Password = user.ElementAtOrDefault(1) ?? Guest;
            VirtualHost = value.AbsolutePath.Length > 1 ? Uri.UnescapeDataString(value.AbsolutePath[1..]) : "/";
        }
    }

    /// <summary>Only <c>guest</c>: the broker has access keys in place of users.</summary>
    public string UserName { get; set; } = Guest;

    /// <summary>Only <c>guest</c>: the broker has access keys in place of users.</summary>
    public string Password { get; set; } = Guest;

    /// <summary>Only <c>/</c>.</summary>
    public string VirtualHost { get; set; } = "/";

    /// <summary>
    /// A label for <see cref="IConnection.ClientProvidedName"/>. It is not the <see cref="ClientId"/>, and need not be unique.
    /// </summary>
    public string? ClientProvidedName { get; set; }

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

    /// <summary>Has nothing to act on: blocking and asynchronous consumers both always work.</summary>
    public bool DispatchConsumersAsync { get; set; }

    private int EffectivePort => Port == AmqpTcpEndpoint.UseDefaultPort ? Limits.DefaultPort : Port;

    private void RefuseUnsupported()
    {
        if (UserName != Guest || Password != Guest)
            throw Arguments.NotSupported("UserName and Password", "The broker has no users: leave them out, and set AccessKey.");
        if (VirtualHost != "/")
        {
            throw Arguments.NotSupported(
                $"virtual hosts (VirtualHost is '{VirtualHost}')", "Run a broker for each, or put a prefix on the names.");
        }

        if (!AutomaticRecoveryEnabled || !TopologyRecoveryEnabled)
        {
            string setting = AutomaticRecoveryEnabled ? nameof(TopologyRecoveryEnabled) : nameof(AutomaticRecoveryEnabled);
            throw Arguments.NotSupported($"{setting} = false", "A connection always recovers: leave it out.");
        }
    }
}
