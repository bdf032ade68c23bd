using System.Buffers;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace HarakaMQ.Cli.Streams;

/// <summary>Prints a body and a newline in one write, and fails if they were not taken, so that only what was printed is acknowledged.</summary>
internal sealed partial class LineWriter : IDisposable
{
    private const int StandardOutput = 1;
    private const int WindowsStandardOutput = -11;
    private const int Interrupted = 4;
    private static readonly int WouldBlock = OperatingSystem.IsLinux() ? 11 : 35;

    private readonly ArrayBufferWriter<byte> _line = new();

    // The console's stream takes a closed pipe for success, which after 'haraka sub | head' would acknowledge unread messages.
    private readonly FileStream? _windowsOutput = OperatingSystem.IsWindows()
        ? new FileStream(new SafeFileHandle(GetStdHandle(WindowsStandardOutput), ownsHandle: false), FileAccess.Write, bufferSize: 0)
        : null;

    public void Write(ReadOnlySpan<byte> body)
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
            nint written = write(StandardOutput, rest, (nuint)rest.Length);
            int error = Marshal.GetLastPInvokeError();
            if (written >= 0)
                rest = rest[(int)written..];
            else if (error == WouldBlock)
                Thread.Sleep(1);
            else if (error != Interrupted)
                throw new IOException($"Cannot print: {Marshal.GetPInvokeErrorMessage(error)}. The message was not acknowledged.");
        }
    }

    public void Dispose() => _windowsOutput?.Dispose();

    [LibraryImport("libc", SetLastError = true)]
    private static partial nint write(int descriptor, ReadOnlySpan<byte> bytes, nuint count);

    [LibraryImport("kernel32")]
    private static partial nint GetStdHandle(int which);
}
