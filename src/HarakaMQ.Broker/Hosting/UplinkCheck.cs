using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting;

/// <summary>Turns the setting <c>Uplink</c> into options, or says which part is wrong.</summary>
internal static class UplinkCheck
{
    /// <exception cref="BrokerSettingsException">A part has a bad value.</exception>
    public static UplinkOptions ToOptions(UplinkSettings uplink)
    {
        (string[] send, string[] receive) = (ToFilters("Send", uplink.Send), ToFilters("Receive", uplink.Receive));
        int filterBytes = send.Concat(receive).Sum(filter => 2 + Encoding.UTF8.GetByteCount(filter));
        if (filterBytes is 0 or > LinkCommand.MaxFilterBytes)
            throw Bad("Send", $"and Uplink.Receive must have a filter between them, and at most {LinkCommand.MaxFilterBytes} bytes");
        if (uplink.MaxBytes < QueueLimits.LeastBytes)
            throw Bad("MaxBytes", $"is {uplink.MaxBytes} and must be at least {QueueLimits.LeastBytes}");
        if (uplink is { DropOldest: true, MaxBytes: null })
            throw Bad("DropOldest", "needs Uplink.MaxBytes");

        return new UplinkOptions([.. (uplink.Address ?? "").Split(',').Select(ToHub)], ReadKey(uplink.AccessKeyFile), send, receive)
        {
            WebSocket = uplink.WebSocket is { } url ? ToUri(url) : null,
            Limits = new QueueLimits(uplink.MaxBytes, uplink.DropOldest),
        };
    }

    private static string[] ToFilters(string part, IList<string> filters) =>
        filters.Select(filter => Names.CheckFilter(filter)).FirstOrDefault(problem => problem is not null) is { } problem
            ? throw Bad(part, $"is wrong: {problem.TrimEnd('.')}")
            : [.. filters.Distinct()];

    private static HostAndPort ToHub(string address) =>
        HostAndPort.TryParse(address.Trim(), Limits.DefaultPort, out HostAndPort hub) && hub.Port > 0
            ? hub
            : throw Bad("Address", $"has '{Names.Show(address)}' and must be HOST:PORT, or several with commas between");

    private static Uri ToUri(string url)
    {
        Uri uri = Uri.TryCreate(url, UriKind.Absolute, out Uri? given) ? given : new Uri("", UriKind.Relative);
        return TunnelDialer.Check(uri) is { } problem ? throw Bad("WebSocket", problem.TrimEnd('.')) : uri;
    }

    private static AccessKey? ReadKey(string? path)
    {
        try
        {
            return path is null ? null : AccessKey.Parse(File.ReadAllText(HomePath.Resolve(path)));
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or ArgumentException)
        {
            throw Bad("AccessKeyFile", $"is '{Names.Show(path)}', which cannot be used. {error.Message.TrimEnd('.')}");
        }
    }

    private static BrokerSettingsException Bad(string part, string problem) => new($"The setting Uplink.{part} {problem}.");
}
