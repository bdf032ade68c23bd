namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>
/// The threads that <see cref="EndpointDriver"/>s run on. They are not the thread pool's, so that a starved pool delays no ack or sync.
/// </summary>
internal sealed class DriverThreads : IDisposable
{
    private readonly SocketPoller?[] _pollers;
    private int _nextPoller;

    /// <summary>For one driver, which has a thread for each socket.</summary>
    public DriverThreads(string name)
        : this(name, pollers: 0)
    {
    }

    private DriverThreads(string name, int pollers)
    {
        Name = name;
        Timer = new TimerThread(name);
        Disk = new DiskThreads(name, Timer);
        _pollers = new SocketPoller?[pollers];
    }

    /// <summary>Shared by all connections of the process, for as long as it runs.</summary>
    public static DriverThreads OfClients => Shared.Threads;

    public string Name { get; }

    public bool IsShared => _pollers.Length > 0;

    public TimerThread Timer { get; }

    public DiskThreads Disk { get; }

    /// <summary>Null if the socket must have a thread of its own.</summary>
    public SocketPoller? FindPoller(UdpSocket socket)
    {
        if (socket is not LinuxUdpSocket || _pollers.Length == 0)
            return null;

        lock (_pollers)
        {
            _nextPoller = (_nextPoller + 1) % _pollers.Length;
            return _pollers[_nextPoller] ??= SocketPoller.TryStart(Name);
        }
    }

    public void Dispose()
    {
        Disk.Dispose();
        Timer.Dispose();
    }

    // A class of its own, so that a process without a client starts none of these.
    private static class Shared
    {
        public static readonly DriverThreads Threads = new("HarakaMQ client", Math.Min(Environment.ProcessorCount, 4));
    }
}
