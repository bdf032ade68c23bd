using System.Buffers.Binary;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.UdpTransport;

/// <summary>An IP address and port as a value, so that no datagram allocates one.</summary>
internal readonly record struct PeerAddress(UInt128 Ip, ushort Port, bool IsV6, uint Scope = 0)
{
    /// <summary>The largest UDP payload that fits an Ethernet frame.</summary>
    public int EthernetDatagramBytes => IsV6 ? 1452 : 1472;

    public static PeerAddress From(IPEndPoint endPoint)
    {
        Span<byte> bytes = stackalloc byte[16];
        endPoint.Address.TryWriteBytes(bytes, out _);
        return endPoint.AddressFamily == AddressFamily.InterNetworkV6
            ? new(BinaryPrimitives.ReadUInt128BigEndian(bytes), (ushort)endPoint.Port, IsV6: true, (uint)endPoint.Address.ScopeId)
            : new(BinaryPrimitives.ReadUInt32BigEndian(bytes), (ushort)endPoint.Port, IsV6: false);
    }

    public IPEndPoint ToEndPoint()
    {
        Span<byte> bytes = stackalloc byte[16];
        BinaryPrimitives.WriteUInt128BigEndian(bytes, Ip);
        return new IPEndPoint(IsV6 ? new IPAddress(bytes, Scope) : new IPAddress(bytes[12..]), Port);
    }

    public override string ToString() => ToEndPoint().ToString();
}
