using System.Runtime.InteropServices;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>How many files and sockets this process may have open.</summary>
internal static partial class OpenFiles
{
    public static int Limit => !OperatingSystem.IsWindows() && GetLimit(NoFileResource, out Limits limits) == 0
        ? (int)Math.Min(limits.Soft, int.MaxValue)
        : int.MaxValue;

    private static int NoFileResource => OperatingSystem.IsLinux() ? 7 : 8;

    [LibraryImport("libc", EntryPoint = "getrlimit")]
    private static partial int GetLimit(int resource, out Limits limits);

    [StructLayout(LayoutKind.Sequential)]
    private readonly record struct Limits(nuint Soft, nuint Hard);
}
