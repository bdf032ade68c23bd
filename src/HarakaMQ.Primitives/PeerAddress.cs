using System.Buffers.Binary;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Primitives;

/// <summary>An IP address and port as a value, so that no datagram allocates one.</summary>
internal readonly record struct PeerAddress(UInt128 Ip, ushort Port, bool IsV6, uint Scope = 0)
{
    private const uint TunnelScope = uint.MaxValue;

    /// <summary>What a client calls the far end of its tunnel, wherever that is.</summary>
    public static PeerAddress Tunnel => default(PeerAddress).Tunneled;

    /// <summary>Whether datagrams reach it through a WebSocket. At a broker, the address and the port are then that connection's.</summary>
    public bool IsTunnel => Scope == TunnelScope;

    public PeerAddress Tunneled => this with { Scope = TunnelScope };

    /// <summary>The largest UDP payload that fits an Ethernet frame.</summary>
    public int EthernetDatagramBytes => IsV6 ? 1452 : 1472;

    /// <summary>The address as a socket of both families names it.</summary>
    public UInt128 AsV6 => IsV6 ? Ip : Ip | MappedPrefix;

    private static UInt128 MappedPrefix => 0xFFFF_0000_0000;

    /// <summary>An IPv4 address in IPv6 form comes out as IPv4, so that an address means the same on every socket and broker.</summary>
    public static PeerAddress FromV6(UInt128 ip, ushort port, uint scope) =>
        ip >> 32 == MappedPrefix >> 32 ? new((uint)ip, port, IsV6: false) : new(ip, port, IsV6: true, scope);

    public static PeerAddress From(IPEndPoint endPoint)
    {
        Span<byte> bytes = stackalloc byte[16];
        endPoint.Address.TryWriteBytes(bytes, out _);
        return endPoint.AddressFamily == AddressFamily.InterNetworkV6
            ? FromV6(BinaryPrimitives.ReadUInt128BigEndian(bytes), (ushort)endPoint.Port, (uint)endPoint.Address.ScopeId)
            : new(BinaryPrimitives.ReadUInt32BigEndian(bytes), (ushort)endPoint.Port, IsV6: false);
    }

    public IPEndPoint ToEndPoint()
    {
        Span<byte> bytes = stackalloc byte[16];
        BinaryPrimitives.WriteUInt128BigEndian(bytes, Ip);
        return new IPEndPoint(IsV6 ? new IPAddress(bytes, IsTunnel ? 0 : Scope) : new IPAddress(bytes[12..]), Port);
    }

    public override string ToString() => ToEndPoint().ToString();
}
