using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace HarakaMQ.Storage.Files;

/// <summary>Syncs that report failure. On Linux, .NET's own return normally when fsync fails, and it cannot sync a folder.</summary>
internal static partial class NativeSync
{
    private const int Interrupted = 4;
    private const int NotSupportedByFileSystem = 22;
    private const int LinuxCloseOnExec = 0x80000;

    public static readonly bool HasLibc =
        !OperatingSystem.IsWindows() && NativeLibrary.TryLoad("libc", typeof(NativeSync).Assembly, null, out _);

    private static bool IsLinuxKernel => OperatingSystem.IsLinux() || OperatingSystem.IsAndroid();

    public static void File(SafeFileHandle handle, string path)
    {
        if (!HasLibc || !IsLinuxKernel)
        {
            RandomAccess.FlushToDisk(handle);
            return;
        }

        while (fdatasync(handle) != 0)
        {
            if (Marshal.GetLastPInvokeError() != Interrupted)
                throw Failure(path);
        }
    }

    public static void Directory(string path)
    {
        // Windows has no call to sync a folder, and NTFS journals directory entries by itself.
        if (!HasLibc)
            return;

        int descriptor = open(path, IsLinuxKernel ? LinuxCloseOnExec : 0);
        if (descriptor < 0)
            throw Failure(path);

        using var handle = new SafeFileHandle(descriptor, ownsHandle: true);
        if (fsync(handle) != 0 && Marshal.GetLastPInvokeError() != NotSupportedByFileSystem)
            throw Failure(path);
    }

    private static IOException Failure(string path) =>
        new($"Could not sync '{path}': {Marshal.GetLastPInvokeErrorMessage()}.", Marshal.GetLastPInvokeError());

    [LibraryImport("libc", SetLastError = true)]
    private static partial int fdatasync(SafeFileHandle descriptor);

    [LibraryImport("libc", SetLastError = true)]
    private static partial int fsync(SafeFileHandle descriptor);

    [LibraryImport("libc", SetLastError = true, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int open(string path, int flags);
}
