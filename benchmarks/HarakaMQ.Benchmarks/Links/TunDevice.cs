using System.ComponentModel;
using System.Runtime.InteropServices;
using System.Text;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>A network interface whose other end is this process. It has no offloads, so it shows packets as a wire would.</summary>
internal sealed partial class TunDevice
{
    private const int ReadWriteNonBlockingCloseOnExec = 0x2 | 0x800 | 0x80000;
    private const nuint TunSetInterface = 0x400454CA;
    private const short TunWithoutPacketInfo = 0x1001;
    private const int NameBytes = 16;

    private readonly int _file = Open("/dev/net/tun", ReadWriteNonBlockingCloseOnExec);

    public TunDevice(string name)
    {
        Span<byte> request = stackalloc byte[40];
        Encoding.ASCII.GetBytes(name, request);
        MemoryMarshal.Write(request[NameBytes..], TunWithoutPacketInfo);
        if (_file < 0 || Control(_file, TunSetInterface, request) < 0)
            throw new IOException($"Bad links need /dev/net/tun: {new Win32Exception().Message}.");
    }

    /// <summary>Negative if no packet waits.</summary>
    public int Read(Span<byte> packet) => (int)Read(_file, packet, packet.Length);

    public void Write(ReadOnlySpan<byte> packet) => Write(_file, packet, packet.Length);

    /// <summary>Waits for a packet. .NET's own waits count in milliseconds, which is too coarse for a delay of 1.5.</summary>
    public void Wait(double seconds)
    {
        const int Readable = 1;
        _ = Poll([_file, Readable], 1, [0, (nint)(Math.Clamp(seconds, 0, 0.9) * 1e9)], 0);
    }

    [LibraryImport("libc", EntryPoint = "open", SetLastError = true, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int Open(string path, int flags);

    [LibraryImport("libc", EntryPoint = "ioctl", SetLastError = true)]
    private static partial int Control(int file, nuint command, Span<byte> request);

    [LibraryImport("libc", EntryPoint = "read")]
    private static partial nint Read(int file, Span<byte> buffer, nint length);

    [LibraryImport("libc", EntryPoint = "write")]
    private static partial nint Write(int file, ReadOnlySpan<byte> buffer, nint length);

    [LibraryImport("libc", EntryPoint = "ppoll")]
    private static partial int Poll(Span<int> fileAndEvents, nuint count, ReadOnlySpan<nint> timeout, nint signals);
}
