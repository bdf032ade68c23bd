using System.Net;
using System.Net.Sockets;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>The system's name lookup, for one driver. It gives only addresses that the driver has a socket for.</summary>
/// <param name="opensSockets">Whether to add a socket for a family that the driver lacks, as a client does.</param>
internal sealed class NameResolver(bool opensSockets) : INameService
{
    private const int MaxNames = 256;

    private readonly Dictionary<HostAndPort, Entry> _entries = [];

    /// <summary>Set before the endpoint first runs.</summary>
    public EndpointDriver Driver { get; set; } = null!;

    /// <summary>Why a name has no new address, in brackets for an error message, or empty.</summary>
    public string Problem => _entries.Values.FirstOrDefault(entry => entry.Problem is not null) is { } entry ? $" ({entry.Problem})" : "";

    public PeerAddress[]? Find(HostAndPort name, TimeSpan maxAge)
    {
        if (!_entries.TryGetValue(name, out Entry? entry))
        {
            if (_entries.Count == MaxNames)
                _entries.Clear();
            _entries[name] = entry = new Entry();
        }

        if (entry.IsBusy || Driver.Now - entry.FoundAt < maxAge)
            return entry.Addresses;

        if (IPAddress.TryParse(name.Host, out IPAddress? literal))
        {
            Store(entry, name, [literal]);
        }
        else if (name.Host.Equals("localhost", StringComparison.OrdinalIgnoreCase))
        {
            Store(entry, name, [IPAddress.Loopback, IPAddress.IPv6Loopback]);
        }
        else
        {
            entry.IsBusy = true;
            _ = Task.Run(() => LookUpAsync(entry, name));
        }

        return entry.Addresses;
    }

    private async Task LookUpAsync(Entry entry, HostAndPort name)
    {
        (IPAddress[] found, string? problem) = ([], null);
        try
        {
            found = await Dns.GetHostAddressesAsync(name.Host).ConfigureAwait(false);
        }
        catch (Exception error) when (error is SocketException or ArgumentException)
        {
            problem = error.Message;
        }

        lock (Driver.Gate)
        {
            if (Driver.IsStopped)
                return;

            Store(entry, name, found, problem);
            Driver.Pump();
        }
    }

    private void Store(Entry entry, HostAndPort name, IPAddress[] found, string? problem = null)
    {
        (entry.IsBusy, entry.FoundAt, entry.Problem) = (false, Driver.Now, problem);
        PeerAddress[] usable =
            [.. found.Select(address => PeerAddress.From(new IPEndPoint(address, name.Port))).Where(address => CanReach(entry, address))];

        // The old addresses are a better guess than none, as when only the name server is down.
        entry.Addresses = usable.Length > 0 ? usable : entry.Addresses ?? [];
    }

    private bool CanReach(Entry entry, PeerAddress address)
    {
        try
        {
            if (opensSockets && !Driver.HasSocket(address.IsV6))
                Driver.Add(UdpSocket.Bind(new IPEndPoint(address.IsV6 ? IPAddress.IPv6Any : IPAddress.Any, 0)));
        }
        catch (SocketException error)
        {
            entry.Problem = $"no socket for {address}: {error.Message}";
        }

        return Driver.HasSocket(address.IsV6);
    }

    private sealed class Entry
    {
        public PeerAddress[]? Addresses { get; set; }

        public Instant FoundAt { get; set; } = Instant.LongAgo;

        public bool IsBusy { get; set; }

        public string? Problem { get; set; }
    }
}
