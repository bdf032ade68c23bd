using System.Buffers;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace HarakaMQ.Cli.Streams;

/// <summary>
/// Prints a body and a newline in one write, and fails if they were not taken, so that only what was printed is acknowledged.
/// </summary>
internal sealed partial class LineWriter : IDisposable
{
    private const int StandardOutput = 1;
    private const int WindowsStandardOutput = -11;
    private const int PollMilliseconds = 100;

    // POLLOUT, EINTR and EAGAIN.
    private const short Writable = 4;
    private const int Interrupted = 4;
    private static readonly int WouldBlock = OperatingSystem.IsLinux() ? 11 : 35;

    private readonly ArrayBufferWriter<byte> _line = new();

    // The console's stream takes a closed pipe for success, which after 'haraka sub | head' would acknowledge unread messages.
    private readonly FileStream? _windowsOutput = OperatingSystem.IsWindows()
        ? new FileStream(new SafeFileHandle(GetStdHandle(WindowsStandardOutput), ownsHandle: false), FileAccess.Write, bufferSize: 0)
        : null;

    /// <summary>Ends when the output is a pipe whose reader has gone. On Windows only the next write finds that out.</summary>
    public static Task WhenUnread() => OperatingSystem.IsWindows() ? new TaskCompletionSource().Task : Task.Factory.StartNew(
        () =>
        {
            // With no events asked for, only an error or a hang-up ends the wait.
            for (var output = new PollRequest { Descriptor = StandardOutput }; poll(ref output, 1, Timeout.Infinite) <= 0;)
                continue;
        },
        CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);

    public void Write(ReadOnlySpan<byte> body, CancellationToken stop)
    {
        _line.ResetWrittenCount();
        _line.Write(body);
        _line.Write("\n"u8);
        if (_windowsOutput is not null)
        {
            _windowsOutput.Write(_line.WrittenSpan);
            return;
        }

        for (ReadOnlySpan<byte> rest = _line.WrittenSpan; !rest.IsEmpty;)
        {
            // A reader that has stalled must not keep the process from stopping. A line that has begun is finished.
            var output = new PollRequest { Descriptor = StandardOutput, Events = Writable };
            while (poll(ref output, 1, PollMilliseconds) == 0)
            {
                if (rest.Length == _line.WrittenCount)
                    stop.ThrowIfCancellationRequested();
            }

            nint written = write(StandardOutput, rest, (nuint)rest.Length);
            int error = Marshal.GetLastPInvokeError();
            if (written >= 0)
                rest = rest[(int)written..];
            else if (error != Interrupted && error != WouldBlock)
                throw new IOException($"Cannot print: {Marshal.GetPInvokeErrorMessage(error)}. The message was not acknowledged.");
        }
    }

    public void Dispose() => _windowsOutput?.Dispose();

    [LibraryImport("libc", SetLastError = true)]
    private static partial nint write(int descriptor, ReadOnlySpan<byte> bytes, nuint count);

    [LibraryImport("libc")]
    private static partial int poll(ref PollRequest request, nuint count, int milliseconds);

    [LibraryImport("kernel32")]
    private static partial nint GetStdHandle(int which);

    [StructLayout(LayoutKind.Sequential)]
    private struct PollRequest
    {
        public int Descriptor;
        public short Events;
        public short ReturnedEvents;
    }
}
