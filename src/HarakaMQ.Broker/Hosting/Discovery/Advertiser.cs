using System.Net;
using System.Net.NetworkInformation;
using System.Net.Sockets;
using System.Text;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Discovery;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Hosting.Discovery;

/// <summary>Announces a broker by multicast DNS, beside any other responder on the machine, and answers its neighbours.</summary>
internal sealed class Advertiser(Socket socket, ServiceRecords records)
{
    private const int Announcements = 2;
    private const int MaxDirectAnswersPerTick = 50;

    // A Pi starts before its Wi-Fi has an address.
    private const int TicksPerScan = 5;

    // A record is multicast at most once a second (RFC 6762 section 6).
    private static readonly TimeSpan Tick = TimeSpan.FromSeconds(1);

    private readonly Dictionary<LocalLink, Zone> _zones = [];
    private int _directAnswers;

    /// <summary>Runs until <paramref name="stopped"/> ends, and then withdraws the records. A failure is only logged.</summary>
    public static async Task RunAsync(string name, IEnumerable<(string Type, IPEndPoint? At)> listeners, Task stopped, ILogger logger)
    {
        (string Type, IPEndPoint At)[] services =
            [.. listeners.Where(it => it.At is not null && !IPAddress.IsLoopback(it.At.Address)).Select(it => (it.Type, it.At!))];
        if (services is [])
        {
            logger.LogNotAdvertised("it listens only on loopback.");
            return;
        }

        try
        {
            using Socket socket = LocalLink.OpenSocket();
            socket.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.ReuseAddress, true);
            socket.SetSocketOption(SocketOptionLevel.IP, SocketOptionName.PacketInformation, true);
            socket.Bind(new IPEndPoint(IPAddress.Any, LocalLink.Group.Port));
            await new Advertiser(socket, new ServiceRecords(name, TagOf(services[0].At), services)).RunAsync(stopped).ConfigureAwait(false);
        }
        catch (Exception error) when (error is SocketException or NetworkInformationException)
        {
            logger.LogNotAdvertised($"multicast DNS failed on UDP port {LocalLink.Group.Port}. {error.Message}");
        }
    }

    // The same after a restart, so that a killed broker is not listed twice.
    private static uint TagOf(IPEndPoint listener) => Crc32C.Of(Encoding.UTF8.GetBytes(
        $"{listener} {string.Join(' ', NetworkInterface.GetAllNetworkInterfaces().Select(it => $"{it.GetPhysicalAddress()}").Order())}"));

    private async Task RunAsync(Task stopped)
    {
        byte[] buffer = new byte[DnsMessage.MaxBytes];
        Task<SocketReceiveMessageFromResult> receiving = socket.ReceiveMessageFromAsync(buffer, LocalLink.Group);
        Task ticking = Task.CompletedTask;
        for (long ticks = 0; await Task.WhenAny(stopped, ticking, receiving).ConfigureAwait(false) is var next && next != stopped;)
        {
            if (next == ticking)
            {
                ticking = Task.Delay(Tick);
                HandleTick(scans: ticks++ % TicksPerScan == 0);
                continue;
            }

            // Windows reports an earlier answer that found no listener, and a datagram that was too large, as failed receives.
            if (receiving.Exception is null && await receiving.ConfigureAwait(false) is var received
                && DnsReader.Read(buffer.AsSpan(0, received.ReceivedBytes)) is { } query)
            {
                Handle(query, (IPEndPoint)received.RemoteEndPoint, received.PacketInformation.Interface);
            }

            receiving = socket.ReceiveMessageFromAsync(buffer, LocalLink.Group);
        }

        foreach ((LocalLink link, Zone zone) in _zones)
            Multicast(link, [.. zone.Records.Select(record => record with { Seconds = 0 })]);
    }

    private void HandleTick(bool scans)
    {
        if (scans)
            Scan();
        _directAnswers = 0;
        foreach ((LocalLink link, Zone zone) in _zones)
        {
            zone.HasSent = zone.Owed > 0;
            if (zone.HasSent)
                Multicast(link, zone.Records);
            zone.Owed = Math.Max(0, zone.Owed - 1);
        }
    }

    private void Scan()
    {
        LocalLink[] links = LocalLink.FindAll();
        foreach (LocalLink gone in _zones.Keys.Except(links).ToList())
            _zones.Remove(gone);
        foreach (LocalLink link in links.Except(_zones.Keys).ToList())
        {
            if (records.At(link.Address) is { Length: > 0 } own && TryJoin(link))
                _zones[link] = new Zone(own);
        }
    }

    private bool TryJoin(LocalLink link)
    {
        try
        {
            socket.SetSocketOption(
                SocketOptionLevel.IP, SocketOptionName.AddMembership, new MulticastOption(LocalLink.Group.Address, link.Index));
            return true;
        }
        catch (SocketException error)
        {
            // It has joined for another address of that interface.
            return error.SocketErrorCode == SocketError.AddressAlreadyInUse;
        }
    }

    // Only neighbours are answered, so that nobody can aim answers at a victim elsewhere (RFC 6762 section 5.5).
    private void Handle(DnsMessage query, IPEndPoint from, int index)
    {
        foreach ((LocalLink link, Zone zone) in _zones)
        {
            if (link.Index != index || !link.Subnet.Contains(from.Address) || !ServiceRecords.Answers(zone.Records, query))
                continue;

            if (from.Port != LocalLink.Group.Port)
            {
                if (_directAnswers++ < MaxDirectAnswersPerTick)
                    link.Send(socket, ServiceRecords.AnswerDirectly(zone.Records, query), from);
            }
            else if (zone.HasSent)
            {
                zone.Owed = Math.Max(1, zone.Owed);
            }
            else
            {
                zone.HasSent = true;
                Multicast(link, zone.Records);
            }
        }
    }

    private void Multicast(LocalLink link, DnsRecord[] answers) =>
        link.Send(socket, new DnsMessage(Id: 0, IsResponse: true, [], answers), LocalLink.Group);

    private sealed record Zone(DnsRecord[] Records)
    {
        /// <summary>How many ticks to come will multicast its records.</summary>
        public int Owed { get; set; } = Announcements;

        /// <summary>Whether they were multicast in this tick.</summary>
        public bool HasSent { get; set; }
    }
}
