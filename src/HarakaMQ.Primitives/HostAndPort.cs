using System.Globalization;
using System.Net;

namespace HarakaMQ.Primitives;

/// <summary>An address as people write it: <c>host</c>, <c>host:port</c>, <c>::1</c> or <c>[::1]:port</c>.</summary>
internal readonly record struct HostAndPort(string Host, int Port)
{
    public static bool TryParse(string? text, int defaultPort, out HostAndPort address)
    {
        string host = text?.Trim() ?? "";
        int port = defaultPort;
        int colon = host.LastIndexOf(':');
        if (colon >= 0 && (colon == host.IndexOf(':') || host[colon - 1] == ']'))
        {
            if (!int.TryParse(host.AsSpan(colon + 1), NumberStyles.None, CultureInfo.InvariantCulture, out port))
                port = -1;
            host = host[..colon];
        }

        address = new HostAndPort(host is ['[', .. var inner, ']'] ? inner : host, port);

        // A bare number would pass as an IPv4 address, and is far more likely a port that lacks its host.
        return port is >= 0 and <= IPEndPoint.MaxPort
            && !address.Host.All(char.IsAsciiDigit)
            && !address.Host.Any(char.IsControl)
            && Uri.CheckHostName(address.Host) != UriHostNameType.Unknown;
    }

    /// <summary>As <see cref="TryParse"/>, where a port alone means this machine.</summary>
    public static bool TryParseOrLocal(string? text, int defaultPort, out HostAndPort address) => TryParse(
        text?.Trim() is { Length: > 0 } port && port.All(char.IsAsciiDigit) ? $"localhost:{port}" : text, defaultPort, out address);

    public override string ToString() => Host.Contains(':') ? $"[{Host}]:{Port}" : $"{Host}:{Port}";
}
