using System.Net;
using System.Net.Sockets;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Hosting;

/// <summary>Keeps a dialer supplied with addresses and sockets: looks names up when first needed, and again while none answers.</summary>
internal sealed class BrokerAddresses(HostAndPort[] brokers, Dialer dialer)
{
    private const int MaxAddresses = 32;
    private static readonly TimeSpan LookupInterval = TimeSpan.FromSeconds(5);

    private bool _lookingUp;
    private string? _problem;

    private bool NeedsLookup => dialer.IsCalling && (dialer.Addresses.Count == 0 || dialer.IsReachable == false);

    /// <exception cref="ArgumentException">One is not an address, or there is none.</exception>
    public static HostAndPort[] Parse(IEnumerable<string> hostnames, int defaultPort)
    {
        HostAndPort[] parsed =
            [.. hostnames.Select(name => HostAndPort.TryParse(name, defaultPort, out HostAndPort address) && address.Port > 0
            ? address
            : throw new ArgumentException(
                $"'{Names.Show(name)}' is not a broker's address. Write HOST or HOST:PORT, as in localhost:11100."))];
        return parsed.Length > 0 ? parsed : throw new ArgumentException("No broker's address was given.");
    }

    /// <summary>What was tried, for an error message. Call under the gate.</summary>
    public string Describe()
    {
        string names = string.Join(", ", brokers);
        string addresses = string.Join(", ", dialer.Addresses);
        return names + (addresses == "" || addresses == names ? "" : $" ({addresses})") + (_problem is null ? "" : $" ({_problem})");
    }

    /// <summary>Call under the gate after each pump.</summary>
    public void Tend(EndpointDriver driver)
    {
        if (_lookingUp || !NeedsLookup)
            return;

        _lookingUp = true;
        _ = Task.Run(() => LookUpWhileNeededAsync(driver));
    }

    private async Task LookUpWhileNeededAsync(EndpointDriver driver)
    {
        while (true)
        {
            Task<IPEndPoint[]>[] lookups = [.. brokers.Select(LookUpAsync)];
            await ((Task)Task.WhenAll(lookups)).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            lock (driver.Gate)
            {
                if (driver.IsStopped)
                    return;

                _problem =
                    lookups.Select(lookup => lookup.Exception?.InnerException?.Message).FirstOrDefault(message => message is not null);
                IEnumerable<IPEndPoint> found = lookups.Where(lookup => lookup.IsCompletedSuccessfully).SelectMany(lookup => lookup.Result);
                PeerAddress[] usable =
                    [.. found.Where(address => TryEnsureSocket(driver, address)).Select(PeerAddress.From).Distinct().Take(MaxAddresses)];

                // The old addresses are a better guess than none, as when only the name server is down.
                if (usable.Length > 0)
                    dialer.SetAddresses(usable);
                driver.Pump();
            }

            await Task.Delay(LookupInterval).ConfigureAwait(false);
            lock (driver.Gate)
            {
                _lookingUp = NeedsLookup && !driver.IsStopped;
                if (!_lookingUp)
                    return;
            }
        }
    }

    private static async Task<IPEndPoint[]> LookUpAsync(HostAndPort broker)
    {
        IPAddress[] addresses = IPAddress.TryParse(broker.Host, out IPAddress? literal) ? [literal]
            : broker.Host.Equals("localhost", StringComparison.OrdinalIgnoreCase) ? [IPAddress.Loopback, IPAddress.IPv6Loopback]
            : await Dns.GetHostAddressesAsync(broker.Host).ConfigureAwait(false);
        return [.. addresses.Select(address => new IPEndPoint(address.IsIPv4MappedToIPv6 ? address.MapToIPv4() : address, broker.Port))];
    }

    private bool TryEnsureSocket(EndpointDriver driver, IPEndPoint address)
    {
        bool v6 = address.AddressFamily == AddressFamily.InterNetworkV6;
        try
        {
            if (!driver.HasSocket(v6))
                driver.Add(UdpSocket.Bind(new IPEndPoint(v6 ? IPAddress.IPv6Any : IPAddress.Any, 0)));
            return true;
        }
        catch (SocketException error)
        {
            _problem = $"no socket for {address}: {error.Message}";
            return false;
        }
    }
}
