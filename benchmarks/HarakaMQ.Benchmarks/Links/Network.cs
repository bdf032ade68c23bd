using System.Buffers.Binary;
using System.Net.Sockets;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>
/// Bad links for any IP traffic. A packet to 10.77.N.2 leaves by a TUN device, crosses link N, and comes back in from 10.77.N.3 to
/// 127.0.0.1; answers go the other way. So the brokers need to listen only on loopback.
/// </summary>
internal sealed class Network
{
    private const string Device = "links";
    private const uint Subnet = 0x0A4D0000;
    private const uint Client = Subnet + 1;
    private const uint Localhost = 0x7F000001;
    private const int MaxLinks = 255;
    private const int ReadsBetweenDeliveries = 8;

    private static readonly Lazy<Network> Shared = new(() => new Network());

    private readonly TunDevice _device = new(Device);
    private volatile Link[] _links = [];

    private Network()
    {
        File.WriteAllText($"/proc/sys/net/ipv4/conf/{Device}/route_localnet", "1");
        Programs.Ip($"address add 10.77.0.1/16 dev {Device}");

        // The device's queue is long, so that only a link's own queue drops packets.
        Programs.Ip($"link set {Device} up mtu 1500 txqueuelen 20000");
        new Thread(ForwardPackets) { IsBackground = true, Name = Device }.Start();
    }

    /// <summary>Each link has new addresses, so that late packets and TCP's cached path metrics do not affect the next measure.</summary>
    public static Link Add(Profile profile, int seed = 0, ResendMeter? resends = null)
    {
        Network network = Shared.Value;
        lock (network._device)
        {
            ArgumentOutOfRangeException.ThrowIfEqual(network._links.Length, MaxLinks);
            network._links = [.. network._links, new Link(network._links.Length + 1, profile, seed, resends)];
            return network._links[^1];
        }
    }

    // Rewrites the addresses as a NAT does, and updates the IP checksum and the TCP or UDP one (RFC 1624).
    private static void Readdress(Span<byte> packet, uint from, uint to)
    {
        long change =
            (long)from + to - BinaryPrimitives.ReadUInt32BigEndian(packet[12..]) - BinaryPrimitives.ReadUInt32BigEndian(packet[16..]);
        BinaryPrimitives.WriteUInt32BigEndian(packet[12..], from);
        BinaryPrimitives.WriteUInt32BigEndian(packet[16..], to);
        Adjust(packet[10..], change, zeroAs: 0);
        Adjust(packet[(20 + (packet[9] == (byte)ProtocolType.Tcp ? 16 : 6))..], change, zeroAs: ushort.MaxValue);

        static void Adjust(Span<byte> checksum, long change, ushort zeroAs)
        {
            long sum = (((BinaryPrimitives.ReadUInt16BigEndian(checksum) - change) % ushort.MaxValue) + ushort.MaxValue) % ushort.MaxValue;
            BinaryPrimitives.WriteUInt16BigEndian(checksum, sum == 0 ? zeroAs : (ushort)sum);
        }
    }

    private void ForwardPackets()
    {
        byte[] buffer = new byte[2048];
        while (true)
        {
            int length = 0;
            for (int reads = 0; reads < ReadsBetweenDeliveries && (length = _device.Read(buffer)) > 0; reads++)
                Route(buffer.AsSpan(0, length));

            double due = double.MaxValue;
            foreach (Link link in _links)
                due = Math.Min(due, link.DeliverDue(_device));
            if (length <= 0)
                _device.Wait(due - Clock.Now);
        }
    }

    private void Route(Span<byte> packet)
    {
        const byte V4WithoutOptions = 0x45;
        if (packet[0] != V4WithoutOptions || (ProtocolType)packet[9] is not (ProtocolType.Tcp or ProtocolType.Udp))
            return;

        int number = packet[18];
        bool isUp = packet[19] == 2;
        if (number == 0 || number > _links.Length || !(isUp || packet[19] == _links[number - 1].Source))
            return;

        uint prefix = Subnet + ((uint)number << 8);
        Readdress(packet, isUp ? prefix + _links[number - 1].Source : prefix + 2, isUp ? Localhost : Client);
        _links[number - 1].Offer(packet, isUp);
    }
}
