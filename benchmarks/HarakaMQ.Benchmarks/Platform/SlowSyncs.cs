using System.Collections.Concurrent;
using System.ComponentModel;
using System.Runtime.InteropServices;

namespace HarakaMQ.Benchmarks.Platform;

/// <summary>
/// Delays every fsync and fdatasync of this process and of all that it starts, by seccomp's user notifications. Unlike a tracer, that
/// leaves their other calls and their signals at full speed.
/// </summary>
internal static unsafe partial class SlowSyncs
{
    private const nint SetFilter = 1;

    // SECCOMP_FILTER_FLAG_TSYNC, NEW_LISTENER and TSYNC_ESRCH.
    private const nint AllThreadsWithListener = 1 | 8 | 16;
    private const nuint ReceiveRequest = 0xC0502100;
    private const nuint SendRequest = 0xC0182101;
    private const ulong ContinueFlag = 1UL << 32;

    public static void Begin(TimeSpan delay)
    {
        (nint seccomp, uint fsync, uint fdatasync) = RuntimeInformation.ProcessArchitecture switch
        {
            Architecture.X64 => (317, 74u, 75u),
            Architecture.Arm64 => (277, 82u, 83u),
            var other => throw new PlatformNotSupportedException($"Syncs cannot be slowed on {other}."),
        };

        // Classic BPF: load the call's number, and notify if it is one of the two.
        const ushort Load = 0x20, JumpIfEqual = 0x15, Return = 0x06;
        const uint Allow = 0x7FFF0000, Notify = 0x7FC00000;
        Instruction* filter = stackalloc Instruction[]
        {
            new(Load, 0, 0, 0), new(JumpIfEqual, 2, 0, fsync), new(JumpIfEqual, 1, 0, fdatasync), new(Return, 0, 0, Allow),
            new(Return, 0, 0, Notify),
        };
        nint* program = stackalloc nint[] { 5, (nint)filter };
        int listener = (int)syscall(seccomp, SetFilter, AllThreadsWithListener, program);
        if (listener < 0)
            throw new Win32Exception(Marshal.GetLastPInvokeError(), "This kernel has no seccomp notifications, which slow the syncs.");

        var waiting = new BlockingCollection<(ulong Id, double Until)>();
        new Thread(() => Hold(listener, waiting, delay)) { IsBackground = true }.Start();
        new Thread(() => Release(listener, waiting)) { IsBackground = true }.Start();
    }

    private static void Hold(int listener, BlockingCollection<(ulong Id, double Until)> waiting, TimeSpan delay)
    {
        const int NotificationWords = 10;
        ulong* notification = stackalloc ulong[NotificationWords];
        while (true)
        {
            new Span<ulong>(notification, NotificationWords).Clear();
            if (ioctl(listener, ReceiveRequest, notification) == 0)
                waiting.Add((notification[0], Clock.Now + delay.TotalSeconds));
        }
    }

    private static void Release(int listener, BlockingCollection<(ulong Id, double Until)> waiting)
    {
        ulong* response = stackalloc ulong[] { 0, 0, ContinueFlag };
        foreach ((ulong id, double until) in waiting.GetConsumingEnumerable())
        {
            _ = usleep((uint)Math.Max(0, (until - Clock.Now) * 1e6));
            response[0] = id;

            // It fails only if the caller has gone.
            _ = ioctl(listener, SendRequest, response);
        }
    }

    [LibraryImport("libc", SetLastError = true)]
    private static partial nint syscall(nint number, nint operation, nint flags, void* program);

    [LibraryImport("libc")]
    private static partial int ioctl(int descriptor, nuint request, void* argument);

    [LibraryImport("libc")]
    private static partial int usleep(uint microseconds);

    private readonly record struct Instruction(ushort Code, byte IfTrue, byte IfFalse, uint Operand);
}
