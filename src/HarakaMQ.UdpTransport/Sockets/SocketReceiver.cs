using System.Buffers;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Gives one socket's datagrams to a driver, on a poller's thread or on one of its own.</summary>
internal sealed class SocketReceiver(EndpointDriver driver, SocketSet sockets, UdpSocket socket, DriverThreads threads)
{
    private const int MaxReceivesPerPump = 32;

    // A pump may draw more acks than that. They must not pile up in the socket, in front of other peers' data.
    private const int SmallDatagramBytes = 64;
    private const int SmallDatagramsPerReceive = 16;
    private const int FailuresOfDeadSocket = 100;
    private static readonly TimeSpan ReplaceDelay = TimeSpan.FromMilliseconds(200);

    // Held while the socket leaves its poller, so that it cannot be closed and its number be reused meanwhile.
    private readonly Lock _polling = new();
    private Action? _stopPolling;
    private Thread? _thread;
    private int _failures;
    private volatile bool _awaitsGate;

    /// <summary>Whether it has a datagram, and waits for the gate.</summary>
    public bool AwaitsGate => _awaitsGate;

    /// <summary>Call under the gate.</summary>
    public void Start()
    {
        _stopPolling = threads.FindPoller(socket)?.TryAdd(socket, ReadPolled);
        if (_stopPolling is null)
            StartThread();
    }

    /// <summary>Call before the socket is closed.</summary>
    public void StopPolling()
    {
        lock (_polling)
            _stopPolling?.Invoke();
    }

    /// <summary>Call once the socket is closed.</summary>
    public void Join() => _thread?.Join();

    private void StartThread()
    {
        _thread = new Thread(Run) { IsBackground = true, Name = $"{threads.Name} receiver" };
        _thread.UnsafeStart();
    }

    private void ReadPolled(byte[] buffer)
    {
        _awaitsGate = true;
        if (!driver.Gate.TryEnter(EndpointDriver.SharedWait))
        {
            StopPolling();
            threads.Disk.Start(new DiskJob(AwaitGate, () => { }), (_, _) => { });
            return;
        }

        try
        {
            _awaitsGate = false;
            if (!driver.IsStopped)
                Drain(buffer, socket.Receive(buffer, wait: false, out int size, out PeerAddress from), size, from);
        }
        catch (Exception error)
        {
            driver.Fail(error);
        }
        finally
        {
            if (driver.IsStopped || _failures >= FailuresOfDeadSocket)
                StopPolling();

            // Replacing a socket takes waiting, which must not hold up the poller's other sockets.
            if (!driver.IsStopped && _failures >= FailuresOfDeadSocket)
                StartThread();
            driver.Gate.Exit();
        }
    }

    // On a disk thread, which may wait for as long as it takes.
    private void AwaitGate()
    {
        byte[] buffer = ArrayPool<byte>.Shared.Rent(ushort.MaxValue);
        lock (driver.Gate)
        {
            if (!driver.IsStopped)
            {
                Start();
                if (_stopPolling is not null)
                    ReadPolled(buffer);
            }
        }

        ArrayPool<byte>.Shared.Return(buffer);
    }

    private void Run()
    {
        byte[] buffer = new byte[ushort.MaxValue];
        try
        {
            while (!driver.IsStopped)
            {
                if (_failures >= FailuresOfDeadSocket)
                    Replace();

                int length = socket.Receive(buffer, wait: true, out int size, out PeerAddress from);
                _awaitsGate = true;
                lock (driver.Gate)
                {
                    _awaitsGate = false;
                    Drain(buffer, length, size, from);
                }
            }
        }
        catch (Exception error)
        {
            lock (driver.Gate)
                driver.Fail(error);
        }
    }

    private void Drain(byte[] buffer, int length, int size, PeerAddress from)
    {
        _failures = length < 0 ? _failures + 1 : 0;
        for (int left = MaxReceivesPerPump * SmallDatagramsPerReceive; length >= 0 && !driver.IsStopped;)
        {
            driver.Deliver(buffer.AsSpan(0, length), size, from);
            left -= length <= SmallDatagramBytes ? 1 : SmallDatagramsPerReceive;
            length = left > 0 ? socket.Receive(buffer, wait: false, out size, out from) : -1;
        }

        driver.Pump();
    }

    // A phone may take a socket away while its app is suspended. Every call on it then fails at once, and for ever.
    private void Replace()
    {
        lock (driver.Gate)
            sockets.Remove(socket);
        socket.Dispose();

        while (_failures > 0)
        {
            Thread.Sleep(ReplaceDelay);
            lock (driver.Gate)
            {
                ObjectDisposedException.ThrowIf(driver.IsStopped, socket);
                if (socket.TryBindAgain() is { } fresh)
                {
                    sockets.Add(socket = fresh);
                    _failures = 0;
                }
            }
        }
    }
}
