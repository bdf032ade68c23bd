using System.Buffers.Binary;
using System.Net;
using System.Net.Sockets;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>
/// A UDP socket on any platform. One thread receives and one at a time sends. A send that fails is a lost packet, which
/// the protocol already handles.
/// </summary>
internal class UdpSocket : IDisposable
{
    /// <summary>The most that one send or receive carries, as several datagrams of one size.</summary>
    public const int MaxBatchBytes = 64_000;

    public const int MaxBatchDatagrams = 64;

    private const int BufferBytes = 4 * 1024 * 1024;
    private const int WindowsUdpConnectionReset = unchecked((int)0x9800000C);

    private readonly SocketAddress _sendAddress;
    private readonly SocketAddress _receiveAddress;

    protected UdpSocket(Socket socket)
    {
        Socket = socket;
        IsV6 = socket.AddressFamily == AddressFamily.InterNetworkV6;
        LocalEndPoint = (IPEndPoint)socket.LocalEndPoint!;
        IsDual = IsV6 && socket.DualMode;
        _sendAddress = LocalEndPoint.Serialize();
        _receiveAddress = new SocketAddress(socket.AddressFamily);
    }

    public bool IsV6 { get; }

    /// <summary>Whether it is an IPv6 socket that takes IPv4 as well.</summary>
    public bool IsDual { get; }

    public IPEndPoint LocalEndPoint { get; }

    public nint Handle => Socket.Handle;

    protected Socket Socket { get; }

    protected virtual bool AnswersFromCalledAddress => false;

    /// <param name="local">The address to bind. The IPv6 wildcard takes IPv4 as well.</param>
    /// <param name="offload">Whether to use segmentation offload where the system has it.</param>
    /// <exception cref="SocketException">The address is in use, is not this machine's, or its family is switched off.</exception>
    public static UdpSocket Bind(IPEndPoint local, bool offload = true)
    {
        var socket = new Socket(local.AddressFamily, SocketType.Dgram, ProtocolType.Udp);
        try
        {
            if (local.Address.Equals(IPAddress.IPv6Any))
                socket.DualMode = true;
            Configure(socket);
            socket.Bind(local);
            if (offload && LinuxUdpSocket.TryEnable(socket))
                return new LinuxUdpSocket(socket);

            socket.Blocking = false;
            return new UdpSocket(socket);
        }
        catch
        {
            socket.Dispose();
            throw;
        }
    }

    /// <summary>Once this socket is closed, a new one on its address. Null if the system refuses for now.</summary>
    public UdpSocket? TryBindAgain()
    {
        try
        {
            UdpSocket fresh = Bind(LocalEndPoint, offload: this is LinuxUdpSocket);
            if (AnswersFromCalledAddress)
                fresh.AnswerFromCalledAddress();
            return fresh;
        }
        catch (SocketException)
        {
            return null;
        }
    }

    /// <summary>Has a wildcard socket reply from the address that each peer sent to. Except on Linux, routing chooses instead.</summary>
    public virtual void AnswerFromCalledAddress()
    {
    }

    /// <summary>Sends datagrams that lie end to end, all of <paramref name="datagramBytes"/> but perhaps the last.</summary>
    public virtual void Send(ReadOnlySpan<byte> batch, int datagramBytes, in PeerAddress to)
    {
        WriteAddress(_sendAddress.Buffer.Span, to);
        for (int offset = 0; offset < batch.Length; offset += datagramBytes)
        {
            try
            {
                Socket.SendTo(batch.Slice(offset, Math.Min(datagramBytes, batch.Length - offset)), SocketFlags.None, _sendAddress);
            }
            catch (SocketException)
            {
                return;
            }
        }
    }

    /// <summary>Receives a batch as <see cref="Send"/> takes one, and returns its length: -1 if none came.</summary>
    /// <exception cref="ObjectDisposedException">The socket was closed.</exception>
    public virtual int Receive(Span<byte> buffer, bool wait, out int datagramBytes, out PeerAddress from)
    {
        datagramBytes = 0;
        from = default;
        try
        {
            if (!Socket.Poll(wait ? -1 : 0, SelectMode.SelectRead))
                return -1;

            datagramBytes = Socket.ReceiveFrom(buffer, SocketFlags.None, _receiveAddress);
            from = ReadAddress(_receiveAddress.Buffer.Span);
            return datagramBytes;
        }
        catch (SocketException)
        {
            return -1;
        }
    }

    public void Dispose() => Socket.Dispose();

    // Past its first two bytes, a socket address has the same layout on every platform.
    protected void WriteAddress(Span<byte> socketAddress, in PeerAddress address)
    {
        BinaryPrimitives.WriteUInt16BigEndian(socketAddress[2..], address.Port);
        if (IsV6)
        {
            BinaryPrimitives.WriteUInt128BigEndian(socketAddress[8..], address.AsV6);
            BitConverter.TryWriteBytes(socketAddress[24..], address.Scope);
        }
        else
        {
            BinaryPrimitives.WriteUInt32BigEndian(socketAddress[4..], (uint)address.Ip);
        }
    }

    protected PeerAddress ReadAddress(ReadOnlySpan<byte> socketAddress)
    {
        ushort port = BinaryPrimitives.ReadUInt16BigEndian(socketAddress[2..]);
        return IsV6
            ? PeerAddress.FromV6(
                BinaryPrimitives.ReadUInt128BigEndian(socketAddress[8..]), port, BitConverter.ToUInt32(socketAddress[24..]))
            : new PeerAddress(BinaryPrimitives.ReadUInt32BigEndian(socketAddress[4..]), port, false);
    }

    private static void Configure(Socket socket)
    {
        // A system may cap the buffers or lack an option, and the protocol copes either way.
        TrySetOption(() => socket.ReceiveBufferSize = BufferBytes);
        TrySetOption(() => socket.SendBufferSize = BufferBytes);
        if (OperatingSystem.IsLinux() || OperatingSystem.IsAndroid())
        {
            // IP_MTU_DISCOVER and IPV6_MTU_DISCOVER set to PMTUDISC_PROBE: never fragment, and leave the size to us.
            TrySetOption(() => socket.SetRawSocketOption(0, 10, BitConverter.GetBytes(3)));
            if (socket.AddressFamily == AddressFamily.InterNetworkV6)
                TrySetOption(() => socket.SetRawSocketOption(41, 23, BitConverter.GetBytes(3)));
        }
        else if (socket.AddressFamily == AddressFamily.InterNetwork)
        {
            TrySetOption(() => socket.DontFragment = true);
        }

        if (OperatingSystem.IsWindows())
            TrySetOption(() => socket.IOControl(WindowsUdpConnectionReset, new byte[4], null));
    }

    private static void TrySetOption(Action setOption)
    {
        try
        {
            setOption();
        }
        catch (SocketException)
        {
        }
    }
}
