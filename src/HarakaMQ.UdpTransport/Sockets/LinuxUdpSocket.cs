using System.Net.Sockets;
using System.Runtime.InteropServices;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Moves a whole batch in one system call, with UDP segmentation (GSO) and receive coalescing (GRO).</summary>
internal sealed unsafe partial class LinuxUdpSocket(Socket socket) : UdpSocket(socket)
{
    private const int UdpLevel = 17;
    private const int UdpSegment = 103;
    private const int UdpGro = 104;
    private const int DontWait = 0x40;
    private const ushort Inet = 2;
    private const ushort Inet6 = 10;
    private const int InetAddressBytes = 16;
    private const int Inet6AddressBytes = 28;

    /// <summary>False on other systems, and on kernels before 5.0.</summary>
    public static bool TryEnable(Socket socket)
    {
        if (!OperatingSystem.IsLinux() || !BitConverter.IsLittleEndian
            || !NativeLibrary.TryLoad("libc", typeof(LinuxUdpSocket).Assembly, null, out _))
        {
            return false;
        }

        try
        {
            socket.SetRawSocketOption(UdpLevel, UdpGro, BitConverter.GetBytes(1));
            return true;
        }
        catch (SocketException)
        {
            return false;
        }
    }

    public override void Send(ReadOnlySpan<byte> batch, int datagramBytes, in PeerAddress to)
    {
        // A device without checksum offload, or with a smaller MTU, refuses the batch but may take its datagrams.
        if (TrySend(batch, datagramBytes, to) || batch.Length <= datagramBytes)
            return;

        for (int offset = 0; offset < batch.Length; offset += datagramBytes)
            TrySend(batch.Slice(offset, Math.Min(datagramBytes, batch.Length - offset)), datagramBytes, to);
    }

    public override int Receive(Span<byte> buffer, bool wait, out int datagramBytes, out PeerAddress from)
    {
        byte* address = stackalloc byte[Inet6AddressBytes];
        ControlMessage control = default;
        fixed (byte* bytes = buffer)
        {
            var vector = new IoVector { Start = bytes, Length = (nuint)buffer.Length };
            MessageHeader message = Describe(address, &vector, &control);
            int length = (int)recvmsg(Socket.SafeHandle, &message, wait ? 0 : DontWait);
            datagramBytes = control is { Level: UdpLevel, Type: UdpGro } ? control.Value : length;
            from = ReadAddress(new ReadOnlySpan<byte>(address, Inet6AddressBytes));

            // Closing the socket ends a waiting call with no bytes and no sender.
            return from.Port == 0 ? -1 : length;
        }
    }

    private bool TrySend(ReadOnlySpan<byte> batch, int datagramBytes, in PeerAddress to)
    {
        byte* address = stackalloc byte[Inet6AddressBytes];
        *(ushort*)address = IsV6 ? Inet6 : Inet;
        WriteAddress(new Span<byte>(address, Inet6AddressBytes), to);
        var control = new ControlMessage
        {
            Length = (nuint)(sizeof(nuint) + (2 * sizeof(int)) + sizeof(ushort)),
            Level = UdpLevel,
            Type = UdpSegment,
            Value = datagramBytes,
        };

        fixed (byte* bytes = batch)
        {
            var vector = new IoVector { Start = bytes, Length = (nuint)batch.Length };
            MessageHeader message = Describe(address, &vector, batch.Length > datagramBytes ? &control : null);
            return sendmsg(Socket.SafeHandle, &message, DontWait) >= 0;
        }
    }

    private MessageHeader Describe(byte* address, IoVector* vector, ControlMessage* control) => new()
    {
        Address = address,
        AddressLength = IsV6 ? Inet6AddressBytes : InetAddressBytes,
        Vectors = vector,
        VectorCount = 1,
        Control = control,
        ControlLength = control is null ? 0 : (nuint)sizeof(ControlMessage),
    };

    [LibraryImport("libc")]
    private static partial nint sendmsg(SafeSocketHandle socket, MessageHeader* message, int flags);

    [LibraryImport("libc")]
    private static partial nint recvmsg(SafeSocketHandle socket, MessageHeader* message, int flags);

    // struct iovec, msghdr and cmsghdr. With nuint for size_t they are right on 32 and 64 bits.
    [StructLayout(LayoutKind.Sequential)]
    private struct IoVector
    {
        public byte* Start;
        public nuint Length;
    }

    [StructLayout(LayoutKind.Sequential)]
    private struct MessageHeader
    {
        public byte* Address;
        public int AddressLength;
        public IoVector* Vectors;
        public nuint VectorCount;
        public ControlMessage* Control;
        public nuint ControlLength;
        public int Flags;
    }

    [StructLayout(LayoutKind.Sequential)]
    private struct ControlMessage
    {
        public nuint Length;
        public int Level;
        public int Type;
        public int Value;
    }
}
