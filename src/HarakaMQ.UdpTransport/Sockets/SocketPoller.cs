using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>One thread that waits on many sockets, with Linux's epoll. It runs for as long as the process.</summary>
internal sealed unsafe partial class SocketPoller
{
    private const int CloseOnExec = 0x80000;
    private const int AddOperation = 1;
    private const int DeleteOperation = 2;
    private const uint Readable = 1;
    private const int MaxEvents = 64;

    // struct epoll_event has 32 bits of flags and 64 of ours. It is packed on x86 only.
    private static readonly int EventBytes = RuntimeInformation.ProcessArchitecture is Architecture.X64 or Architecture.X86 ? 12 : 16;

    private readonly int _epoll;
    private readonly ConcurrentDictionary<long, Action<byte[]>> _readers = new();
    private long _lastId;

    private SocketPoller(int epoll) => _epoll = epoll;

    /// <summary>Null if the system refuses.</summary>
    public static SocketPoller? TryStart(string name)
    {
        if (epoll_create1(CloseOnExec) is not (>= 0 and var epoll))
            return null;

        var poller = new SocketPoller(epoll);
        new Thread(poller.Run) { IsBackground = true, Name = $"{name} receiver" }.UnsafeStart();
        return poller;
    }

    /// <summary>Calls <paramref name="read"/> with a buffer while the socket has datagrams. Null if the system refuses.</summary>
    /// <returns>What ends that. Call it before the socket is closed. One call of <paramref name="read"/> may still follow.</returns>
    public Action? TryAdd(UdpSocket socket, Action<byte[]> read)
    {
        long id = Interlocked.Increment(ref _lastId);
        int handle = (int)socket.Handle;
        _readers[id] = read;

        byte* wanted = stackalloc byte[EventBytes];
        *(uint*)wanted = Readable;
        Unsafe.WriteUnaligned(wanted + EventBytes - sizeof(long), id);
        if (epoll_ctl(_epoll, AddOperation, handle, wanted) == 0)
            return Remove;

        _readers.TryRemove(id, out _);
        return null;

        void Remove()
        {
            if (_readers.TryRemove(id, out _))
                _ = epoll_ctl(_epoll, DeleteOperation, handle, null);
        }
    }

    private void Run()
    {
        byte[] buffer = new byte[ushort.MaxValue];
        byte* events = stackalloc byte[MaxEvents * EventBytes];
        while (true)
        {
            int count = epoll_wait(_epoll, events, MaxEvents, timeout: -1);
            for (int index = 1; index <= count; index++)
            {
                if (_readers.TryGetValue(Unsafe.ReadUnaligned<long>(events + (index * EventBytes) - sizeof(long)), out var read))
                    read(buffer);
            }
        }
    }

    [LibraryImport("libc")]
    private static partial int epoll_create1(int flags);

    [LibraryImport("libc")]
    private static partial int epoll_ctl(int epoll, int operation, int handle, byte* wanted);

    [LibraryImport("libc")]
    private static partial int epoll_wait(int epoll, byte* events, int maxEvents, int timeout);
}
