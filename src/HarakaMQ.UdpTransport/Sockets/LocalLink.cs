using System.Net;
using System.Net.NetworkInformation;
using System.Net.Sockets;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>One of this machine's IPv4 addresses, on a network that has multicast.</summary>
/// <param name="Index">Its interface's.</param>
/// <param name="Address">The address.</param>
/// <param name="Subnet">Who else is on that network.</param>
internal sealed record LocalLink(int Index, IPAddress Address, IPNetwork Subnet)
{
    public static readonly IPEndPoint Group = new(IPAddress.Parse("224.0.0.251"), 5353);

    public static LocalLink[] FindAll() =>
    [
        .. NetworkInterface.GetAllNetworkInterfaces()
            .Where(it => it is { OperationalStatus: OperationalStatus.Up, SupportsMulticast: true })
            .Select(it => it.GetIPProperties())
            .SelectMany(properties => properties.UnicastAddresses
                .Where(it => it.Address.AddressFamily == AddressFamily.InterNetwork && !IPAddress.IsLoopback(it.Address))
                .Select(it => new LocalLink(properties.GetIPv4Properties().Index, it.Address, SubnetOf(it)))),
    ];

    public static Socket OpenSocket() => new(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp) { Ttl = byte.MaxValue };

    /// <summary>A message that cannot be sent is dropped, since a network may go away at any time.</summary>
    public void Send(Socket socket, DnsMessage message, IPEndPoint to)
    {
        try
        {
            socket.SetSocketOption(SocketOptionLevel.IP, SocketOptionName.MulticastTimeToLive, byte.MaxValue);
            socket.SetSocketOption(SocketOptionLevel.IP, SocketOptionName.MulticastInterface, Address.GetAddressBytes());
            socket.SendTo(message.Write(), to);
        }
        catch (SocketException)
        {
        }
    }

    private static IPNetwork SubnetOf(UnicastIPAddressInformation unicast) => new(
        new IPAddress([.. unicast.Address.GetAddressBytes().Zip(unicast.IPv4Mask.GetAddressBytes(), (it, mask) => (byte)(it & mask))]),
        unicast.PrefixLength);
}
