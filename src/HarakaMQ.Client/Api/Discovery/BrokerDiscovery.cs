using System.Net;
using System.Net.Sockets;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.Client;

/// <summary>Finds the brokers on the local network that have the setting <c>Advertise</c>.</summary>
public static class BrokerDiscovery
{
    private const int MaxBrokers = 256;
    private const int Queries = 3;

    /// <summary>Asks by DNS-SD on each IPv4 network, and lists up to 256 brokers by name. It connects to none of them.</summary>
    /// <param name="wait">How long to gather answers, up to a minute. The default is a second and a half.</param>
    /// <param name="cancellationToken">Ends the search.</param>
    public static async Task<IReadOnlyList<DiscoveredBroker>> FindAsync(TimeSpan? wait = null, CancellationToken cancellationToken = default)
    {
        TimeSpan time = wait ?? TimeSpan.FromSeconds(1.5);
        ArgumentOutOfRangeException.ThrowIfLessThanOrEqual(time, TimeSpan.Zero, nameof(wait));
        ArgumentOutOfRangeException.ThrowIfGreaterThan(time, TimeSpan.FromMinutes(1), nameof(wait));

        // A query from a port of its own is answered directly, so this needs neither the shared port nor a multicast membership.
        using Socket socket = LocalLink.OpenSocket();
        socket.Bind(new IPEndPoint(IPAddress.Any, 0));
        var query = new DnsMessage(Id: 0, IsResponse: false, [new DnsQuestion(LocalLink.NativeService, DnsType.Ptr)], []);
        Dictionary<IPEndPoint, DiscoveredBroker> found = [];
        for (int round = 0; round < Queries; round++)
        {
            foreach (LocalLink link in LocalLink.FindAll())
                link.Send(socket, query, LocalLink.Group);
            using var roundEnd = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken);
            roundEnd.CancelAfter(time / Queries);
            await GatherAsync(socket, found, roundEnd.Token).ConfigureAwait(false);
            cancellationToken.ThrowIfCancellationRequested();
        }

        return [.. found.Values.OrderBy(it => it.Name, StringComparer.Ordinal).ThenBy(it => $"{it.EndPoint}", StringComparer.Ordinal)];
    }

    internal static IEnumerable<DiscoveredBroker> ReadBrokers(DnsMessage response)
    {
        foreach (DnsRecord service in ServicesOf(LocalLink.NativeService))
        {
            if (Find(service.Text, DnsType.A)?.Address is not { } address)
                continue;

            string name = Find(service.Name, DnsType.Txt)?.Text is { } text && text.StartsWith(LocalLink.NameKey, StringComparison.Ordinal)
                ? text[LocalLink.NameKey.Length..]
                : service.Name.Split('.')[0];
            yield return new DiscoveredBroker(
                name, new IPEndPoint(address, service.Port), PortOf(LocalLink.MqttService), PortOf(LocalLink.MqttTlsService));

            int? PortOf(string type) => ServicesOf(type).FirstOrDefault(other => other.Text == service.Text)?.Port;
        }

        DnsRecord? Find(string name, DnsType type) => Array.Find(response.Records, record => record.Type == type && record.Is(name));

        IEnumerable<DnsRecord> ServicesOf(string type) =>
            response.Records.Where(it => it.Type == DnsType.Srv && it.Name.EndsWith($".{type}", StringComparison.OrdinalIgnoreCase));
    }

    private static async Task GatherAsync(Socket socket, Dictionary<IPEndPoint, DiscoveredBroker> found, CancellationToken end)
    {
        byte[] buffer = new byte[DnsMessage.MaxBytes];
        while (!end.IsCancellationRequested)
        {
            try
            {
                int length = (await socket.ReceiveFromAsync(buffer, LocalLink.Group, end).ConfigureAwait(false)).ReceivedBytes;
                if (DnsReader.Read(buffer.AsSpan(0, length)) is not { IsResponse: true } response)
                    continue;

                foreach (DiscoveredBroker broker in ReadBrokers(response).TakeWhile(_ => found.Count < MaxBrokers))
                    found[broker.EndPoint] = broker;
            }
            catch (Exception error) when (error is OperationCanceledException or SocketException { SocketErrorCode: SocketError.MessageSize })
            {
                // The round is over, or Windows reports a datagram that was too large.
            }
        }
    }
}
