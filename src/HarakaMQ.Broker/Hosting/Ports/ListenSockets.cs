using System.Net;
using System.Net.Sockets;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting.Ports;

/// <summary>Turns the <c>Listen</c> setting into sockets.</summary>
internal static class ListenSockets
{
    private const int TriesForFreePort = 16;

    public static IPEndPoint[] Parse(BrokerSettings settings, BrokerOptions options) => ListenAddress.Parse(
        nameof(settings.Listen), settings.HasListen || options.Cluster is null ? settings.Listen : AdvertisedBy(options),
        Limits.DefaultPort, settings, "haraka key issue NAME --secret FILE");

    /// <summary>Binds the first address, and the second on the same port if the machine has it.</summary>
    public static UdpSocket[] Bind(IPEndPoint[] addresses)
    {
        for (int tries = 1; ; tries++)
        {
            UdpSocket? first = null;
            try
            {
                first = UdpSocket.Bind(addresses[0]);
                if (addresses[0].Address.Equals(IPAddress.Any) || addresses[0].Address.Equals(IPAddress.IPv6Any))
                    first.AnswerFromCalledAddress();
                return addresses.Length == 1
                    ? [first]
                    : [first, UdpSocket.Bind(new IPEndPoint(addresses[1].Address, first.LocalEndPoint.Port))];
            }
            catch (SocketException error) when (first is not null && error.SocketErrorCode != SocketError.AddressAlreadyInUse)
            {
                return [first];
            }
            catch (SocketException error)
            {
                first?.Dispose();
                if (first is null || addresses[0].Port != 0 || tries == TriesForFreePort)
                    throw new BrokerException($"Cannot listen on {addresses[first is null ? 0 : 1]}: {Explain(error)}", error);
            }
        }
    }

    // A member's name may stand for any of its machine's addresses.
    private static string AdvertisedBy(BrokerOptions options)
    {
        string address = options.Cluster!.Members.First(member => member.Name == options.Name).Address;
        return HostAndPort.TryParse(address, Limits.DefaultPort, out HostAndPort name) && name.Host != "localhost"
            && !IPAddress.TryParse(name.Host, out _) ? $"0.0.0.0:{name.Port}" : address;
    }

    private static string Explain(SocketException error) => error.SocketErrorCode switch
    {
        SocketError.AddressAlreadyInUse => "the UDP port is in use. Stop the program that has it, or set Listen to another port.",
        SocketError.AddressNotAvailable => "this machine does not have that address. Correct the setting Listen.",
        SocketError.AccessDenied => "this user may not use that port. Set Listen to one above 1023.",
        _ => error.Message + ".",
    };
}
