using System.Net;
using System.Net.Sockets;
using HarakaMQ.Broker.Hosting.Running;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>
/// Bounds the connections of all listeners. Strangers, which are still in a handshake, have a bound and a time of their own, so that
/// a flood of them neither takes much memory nor keeps others out.
/// </summary>
internal sealed class Callers : IDisposable
{
    public const int MaxStrangers = 1024;

    // Longer than a front end's own limit, which can name the cause better.
    private static readonly TimeSpan HandshakeTime = TimeSpan.FromSeconds(12);

    // A fleet that comes back all at once waits in the system's backlog, and does not evict itself.
    private static readonly TimeSpan EvictionAge = TimeSpan.FromSeconds(2);
    private static readonly TimeSpan CrowdedPause = TimeSpan.FromMilliseconds(10);
    private static readonly TimeSpan SweepInterval = TimeSpan.FromSeconds(1);
    private const int DeadPeerProbeSeconds = 600;

    private readonly Lock _gate = new();
    private readonly HashSet<Caller> _all = [];
    private readonly LinkedList<Caller> _strangers = new();
    private readonly int _max;
    private readonly int _maxStrangers;
    private readonly Timer _sweeper;

    public Callers(int max)
    {
        _max = max;
        _maxStrangers = Math.Min(MaxStrangers, max);
        _sweeper = new Timer(_ => Evict(HandshakeTime, keep: 0, "its handshake took too long"), null, SweepInterval, SweepInterval);
    }

    public int Count
    {
        get
        {
            lock (_gate)
                return _all.Count;
        }
    }

    /// <summary>Takes over the socket. Null if the caller is turned away, or has hung up.</summary>
    public async Task<Caller?> AdmitAsync(Socket socket, BrokerInstance broker)
    {
        while (!Evict(EvictionAge, keep: _maxStrangers - 1, "too many connections were in their handshakes"))
            await Task.Delay(CrowdedPause).ConfigureAwait(false);

        try
        {
            socket.NoDelay = true;
            socket.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.KeepAlive, true);
            socket.SetSocketOption(SocketOptionLevel.Tcp, SocketOptionName.TcpKeepAliveTime, DeadPeerProbeSeconds);
            var caller = new Caller(socket, PeerAddress.From((IPEndPoint)socket.RemoteEndPoint!), broker, this);
            if (TryAdd(caller))
                return caller;

            caller.Note($"the broker has {_max} connections, which is its limit");
        }
        catch (SocketException)
        {
            // It has hung up.
        }

        socket.Dispose();
        return null;
    }

    public void Greet(Caller caller)
    {
        if (caller.Stranger is null)
            return;

        lock (_gate)
        {
            caller.Stranger?.List!.Remove(caller.Stranger);
            caller.Stranger = null;
        }
    }

    public void Remove(Caller caller)
    {
        caller.Socket.Dispose();
        Greet(caller);
        lock (_gate)
            _all.Remove(caller);
    }

    public void Dispose()
    {
        _sweeper.Dispose();
        Caller[] left;
        lock (_gate)
            left = [.. _all];
        Array.ForEach(left, Remove);
    }

    private bool TryAdd(Caller caller)
    {
        lock (_gate)
        {
            caller.Stranger = _all.Count < _max && _all.Add(caller) ? _strangers.AddLast(caller) : null;
            return caller.Stranger is not null;
        }
    }

    // Hangs up on the oldest strangers. False if those that are left are too many, and too young.
    private bool Evict(TimeSpan age, int keep, string cause)
    {
        while (true)
        {
            Caller oldest;
            lock (_gate)
            {
                if (_strangers.Count <= keep || SystemServices.Now - _strangers.First!.Value.Since < age)
                    return _strangers.Count <= keep;

                Greet(oldest = _strangers.First.Value);
            }

            oldest.Note(cause);
            Remove(oldest);
        }
    }
}
