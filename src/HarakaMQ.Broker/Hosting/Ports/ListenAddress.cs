using System.Diagnostics.CodeAnalysis;
using System.Net;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Hosting.Ports;

/// <summary>Reads the settings that say where to listen.</summary>
internal static class ListenAddress
{
    public static bool IsOff([NotNullWhen(false)] string? text) =>
        text is null || text.Trim().Equals("off", StringComparison.OrdinalIgnoreCase);

    /// <summary>One address, or for localhost both of loopback. Null if the text names none.</summary>
    public static IPEndPoint[]? TryParse(string text, int defaultPort) =>
        !HostAndPort.TryParseOrLocal(text, defaultPort, out HostAndPort name) ? null
        : name.Host.Equals("localhost", StringComparison.OrdinalIgnoreCase)
            ? [new(IPAddress.Loopback, name.Port), new(IPAddress.IPv6Loopback, name.Port)]
        : IPAddress.TryParse(name.Host, out IPAddress? address) ? [new(address, name.Port)]
        : null;

    /// <summary>For a listener at which clients publish and subscribe.</summary>
    /// <param name="setting">Its name.</param>
    /// <param name="text">Its value.</param>
    /// <param name="defaultPort">For a value that has none.</param>
    /// <param name="settings">Whether strangers are kept out, or welcome.</param>
    /// <param name="admit">The command that lets a device in.</param>
    /// <exception cref="BrokerSettingsException">It is no address, or one that the broker cannot guard.</exception>
    public static IPEndPoint[] Parse(string setting, string text, int defaultPort, BrokerSettings settings, string admit)
    {
        IPEndPoint[] addresses = TryParse(text, defaultPort) ?? throw new BrokerSettingsException(
            $"The setting {setting} is '{Names.Show(text)}'. "
            + $"It must be an IP address or 'localhost' and a port, as in 127.0.0.1:{defaultPort}.");
        return settings is not { SecretFile: null, AllowAnonymous: false } || IPAddress.IsLoopback(addresses[0].Address) ? addresses
            : throw new BrokerSettingsException(
                $"The setting {setting} is {addresses[0]}, where anyone who reaches the port could publish and subscribe. "
                + $"Run 'haraka key init FILE' and set SecretFile to it, then '{admit}' for each device. "
                + "Or, on a network that you trust, set AllowAnonymous to true.");
    }
}
