using System.Net;
using HarakaMQ.UdpTransport.Discovery;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client;

/// <summary>Finds the brokers on the local network that have the setting <c>Advertise</c>.</summary>
public static class BrokerDiscovery
{
    private const int MaxBrokers = 256;

    /// <summary>Asks by DNS-SD on each IPv4 network, and lists up to 256 brokers by name. It connects to none of them.</summary>
    /// <param name="wait">How long to gather answers, up to a minute. The default is a second and a half.</param>
    /// <param name="cancellationToken">Ends the search.</param>
    public static async Task<IReadOnlyList<DiscoveredBroker>> FindAsync(
        TimeSpan? wait = null, CancellationToken cancellationToken = default)
    {
        TimeSpan time = wait ?? TimeSpan.FromSeconds(1.5);
        ArgumentOutOfRangeException.ThrowIfLessThanOrEqual(time, TimeSpan.Zero, nameof(wait));
        ArgumentOutOfRangeException.ThrowIfGreaterThan(time, TimeSpan.FromMinutes(1), nameof(wait));

        Dictionary<IPEndPoint, DiscoveredBroker> found = [];
        await DnsQuerier.AskAsync(new DnsQuestion(ServiceTypes.Native, DnsType.Ptr), time, Take, cancellationToken).ConfigureAwait(false);
        return [.. found.Values.OrderBy(it => it.Name, StringComparer.Ordinal).ThenBy(it => $"{it.EndPoint}", StringComparer.Ordinal)];

        void Take(DnsMessage response)
        {
            foreach (DiscoveredBroker broker in ReadBrokers(response).TakeWhile(_ => found.Count < MaxBrokers))
                found[broker.EndPoint] = broker;
        }
    }

    internal static IEnumerable<DiscoveredBroker> ReadBrokers(DnsMessage response)
    {
        foreach (DnsRecord service in ServicesOf(ServiceTypes.Native))
        {
            if (Find(service.Text, DnsType.A)?.Address is not { } address)
                continue;

            string text = Find(service.Name, DnsType.Txt)?.Text ?? "";
            string name = text.StartsWith(ServiceTypes.NameKey, StringComparison.Ordinal)
                ? text[ServiceTypes.NameKey.Length..]
                : service.Name.Split('.')[0];
            yield return new DiscoveredBroker(
                name, new IPEndPoint(address, service.Port), PortOf(ServiceTypes.Mqtt), PortOf(ServiceTypes.MqttTls));

            int? PortOf(string type) => ServicesOf(type).FirstOrDefault(other => other.Text == service.Text)?.Port;
        }

        DnsRecord? Find(string name, DnsType type) => Array.Find(response.Records, record => record.Type == type && record.Is(name));

        IEnumerable<DnsRecord> ServicesOf(string type) =>
            response.Records.Where(it => it.Type == DnsType.Srv && it.Name.EndsWith($".{type}", StringComparison.OrdinalIgnoreCase));
    }
}
