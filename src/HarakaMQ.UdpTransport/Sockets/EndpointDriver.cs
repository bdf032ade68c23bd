using System.Collections.Concurrent;
using System.Net;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>
/// Runs an endpoint on real sockets, time and disk. There is no loop thread to hand work to: whichever thread has an event
/// (a datagram, a deadline, a finished sync, a call from the app) takes <see cref="Gate"/> and sends what follows from it.
/// </summary>
internal sealed class EndpointDriver : IDisposable
{
    private const int MaxReceivesPerPump = 32;

    // A pump may draw more acks than that. They must not pile up in the socket, in front of other peers' data.
    private const int SmallDatagramBytes = 64;
    private const int SmallDatagramsPerReceive = 16;
    private const int FailuresOfDeadSocket = 100;
    private static readonly TimeSpan LongestUnbrokenWork = TimeSpan.FromMilliseconds(10);
    private static readonly TimeSpan ReplaceDelay = TimeSpan.FromMilliseconds(200);

    private readonly string _name;
    private readonly Action<EndpointDriver> _pumped;
    private readonly Action<Exception> _failed;
    private readonly Func<Instant> _clock;
    private readonly NameResolver _names;
    private readonly SocketSet _sockets;
    private readonly List<Thread> _threads = [];
    private readonly DiskThreads _disk;
    private readonly ConcurrentQueue<(IDiskJob Job, Exception? Failure)> _finished = new();
    private readonly AutoResetEvent _timerMoved = new(initialState: false);
    private readonly byte[] _batch = new byte[UdpSocket.MaxBatchBytes + PacketHeader.MaxDatagramBytes];
    private IEndpoint _endpoint;
    private int _diskJobs;
    private int _waitingReceivers;
    private Instant _timerAt = Instant.Never;
    private volatile bool _stopped;
    private bool _hasFailed;

    /// <param name="name">Names the threads.</param>
    /// <param name="endpoint">The logic to run.</param>
    /// <param name="names">The endpoint's name service. The driver runs its lookups, and takes over its sockets.</param>
    /// <param name="pumped">Called under the gate after each <see cref="Pump"/>.</param>
    /// <param name="failed">Called under the gate, once, if the endpoint or its disk fails. The endpoint is not run again.</param>
    /// <param name="clock">The endpoint's time, if not <see cref="SystemServices.Now"/>.</param>
    public EndpointDriver(
        string name, IEndpoint endpoint, NameResolver names, Action<EndpointDriver> pumped, Action<Exception> failed,
        Func<Instant>? clock = null)
    {
        _name = name;
        _endpoint = endpoint;
        _names = names;
        _sockets = names.Sockets;
        _pumped = pumped;
        _failed = failed;
        _clock = clock ?? (() => SystemServices.Now);
        _disk = new DiskThreads(name, FinishJob);
        StartThread("timer", RunTimer);
    }

    /// <summary>Held by whoever touches the endpoint.</summary>
    public Lock Gate { get; } = new();

    public bool IsStopped => _stopped;

    public Instant Now => _clock();

    /// <summary>Takes over a socket. Call under the gate.</summary>
    public void Add(UdpSocket socket)
    {
        _sockets.Add(socket);
        StartReceiver(socket);
    }

    /// <summary>Goes on with another endpoint on the same sockets, unless a disk job is under way. Call under the gate.</summary>
    public void TryReplace(Func<IEndpoint> rebuild)
    {
        if (_diskJobs > 0)
            return;

        _endpoint = rebuild();
        Pump();
    }

    /// <summary>Lets the endpoint act on all that has happened. Call under the gate.</summary>
    public void Pump()
    {
        CompleteJobs();
        if (_stopped)
            return;

        try
        {
            Instant now = Now;
            _endpoint.Advance(now);
            Transmit(now);
            for (; _endpoint.PollDiskJob(now) is { } job; _diskJobs++)
                _disk.Start(job);
            while (_sockets.PollNewlyBound() is { } socket)
                StartReceiver(socket);
            while (_names.PollLookup(out HostAndPort name))
                StartLookup(name);

            if (_endpoint.NextDeadline is var deadline && deadline < _timerAt)
            {
                _timerAt = deadline;
                _timerMoved.Set();
            }

            _pumped(this);
        }
        catch (Exception error)
        {
            Fail(error);
        }
    }

    /// <summary>Stops, and waits for disk jobs under way. Call outside the gate; afterwards the endpoint is the caller's alone.</summary>
    public void Dispose()
    {
        UdpSocket[] sockets;
        lock (Gate)
        {
            _stopped = true;
            sockets = [.. _sockets.All];
        }

        _timerMoved.Set();
        Array.ForEach(sockets, socket => socket.Dispose());
        _threads.ForEach(thread => thread.Join());
        _disk.Dispose();
        lock (Gate)
            CompleteJobs();
        _timerMoved.Dispose();
    }

    private void StartThread(string role, ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true, Name = $"{_name} {role}" };
        _threads.Add(thread);
        thread.UnsafeStart();
    }

    private void StartReceiver(UdpSocket socket) => StartThread("receiver", () => RunReceiver(socket));

    private void StartLookup(HostAndPort name) => _ = Task.Run(async () =>
    {
        (IPAddress[] found, string? problem) = await NameResolver.LookUpAsync(name).ConfigureAwait(false);
        lock (Gate)
        {
            if (_stopped)
                return;

            _names.HandleResult(name, found, problem);
            Pump();
        }
    });

    // Batches datagrams for segmentation offload, which takes one peer and one size. Only the last of a batch may be shorter.
    private void Transmit(Instant now)
    {
        PeerAddress peer = default;
        int length = 0;
        int size = 0;
        while (_endpoint.PollTransmit(now, _batch.AsSpan(length), out PeerAddress to, out int written))
        {
            if (length > 0 && (to != peer || !FitsBatch(length, size, written)))
            {
                _sockets.Find(peer.IsV6)?.Send(_batch.AsSpan(0, length), size, peer);
                _batch.AsSpan(length, written).CopyTo(_batch);
                length = 0;
            }

            if (length == 0)
            {
                peer = to;
                size = written;
            }

            length += written;
        }

        if (length > 0)
            _sockets.Find(peer.IsV6)?.Send(_batch.AsSpan(0, length), size, peer);
    }

    private static bool FitsBatch(int batchBytes, int datagramBytes, int nextBytes)
    {
        bool keepsSize = nextBytes <= datagramBytes && batchBytes % datagramBytes == 0;
        return keepsSize && batchBytes + nextBytes <= UdpSocket.MaxBatchBytes && batchBytes / datagramBytes < UdpSocket.MaxBatchDatagrams;
    }

    private void RunReceiver(UdpSocket socket)
    {
        byte[] buffer = new byte[ushort.MaxValue];
        try
        {
            for (int failures = 0; !_stopped;)
            {
                int length = socket.Receive(buffer, wait: true, out int size, out PeerAddress from);
                failures = length < 0 ? failures + 1 : 0;
                if (failures >= FailuresOfDeadSocket)
                {
                    socket = Replace(socket);
                    failures = 0;
                }

                Interlocked.Increment(ref _waitingReceivers);
                lock (Gate)
                {
                    Interlocked.Decrement(ref _waitingReceivers);
                    for (int left = MaxReceivesPerPump * SmallDatagramsPerReceive; length >= 0 && !_stopped;)
                    {
                        Deliver(buffer.AsSpan(0, length), size, from);
                        left -= length <= SmallDatagramBytes ? 1 : SmallDatagramsPerReceive;
                        length = left > 0 ? socket.Receive(buffer, wait: false, out size, out from) : -1;
                    }

                    Pump();
                }
            }
        }
        catch (Exception error)
        {
            lock (Gate)
                Fail(error);
        }
    }

    // A phone may take a socket away while its app is suspended. Every call on it then fails at once, and for ever.
    private UdpSocket Replace(UdpSocket dead)
    {
        lock (Gate)
            _sockets.Remove(dead);
        dead.Dispose();
        while (true)
        {
            Thread.Sleep(ReplaceDelay);
            lock (Gate)
            {
                ObjectDisposedException.ThrowIf(_stopped, dead);
                if (dead.TryBindAgain() is { } fresh)
                {
                    _sockets.Add(fresh);
                    return fresh;
                }
            }
        }
    }

    private void Deliver(ReadOnlySpan<byte> batch, int size, in PeerAddress from)
    {
        Instant now = Now;
        do
        {
            int length = Math.Min(size, batch.Length);
            _endpoint.HandleDatagram(now, from, batch[..length]);
            batch = batch[length..];
        }
        while (!batch.IsEmpty);
    }

    private void RunTimer()
    {
        for (Instant wokeAt = Now; !_stopped;)
        {
            double wait;
            bool goesOn;
            lock (Gate)
            {
                if (Now >= _timerAt || !_finished.IsEmpty)
                {
                    // Already awake: a deadline set during this pump needs no signal.
                    _timerAt = Instant.LongAgo;
                    Pump();
                    _timerAt = _stopped ? Instant.Never : _endpoint.NextDeadline;
                }

                wait = Math.Ceiling((_timerAt - Now).TotalMilliseconds);
                goesOn = _timerAt == Instant.LongAgo && Now - wokeAt < LongestUnbrokenWork;
            }

            // Work that takes many turns goes on at once. But a datagram comes first, and other threads get the gate now and then.
            if (goesOn && Volatile.Read(ref _waitingReceivers) == 0)
                continue;

            _timerMoved.WaitOne(wait > int.MaxValue ? Timeout.Infinite : (int)Math.Max(1, wait));
            wokeAt = Now;
        }
    }

    // The gate is not fair: a busy receiver would keep a finished sync waiting for 100 ms. So whoever pumps next completes it.
    private void FinishJob(IDiskJob job, Exception? failure)
    {
        _finished.Enqueue((job, failure));
        if (!Gate.TryEnter())
        {
            _timerMoved.Set();
            return;
        }

        try
        {
            Pump();
        }
        finally
        {
            Gate.Exit();
        }
    }

    private void CompleteJobs()
    {
        while (_finished.TryDequeue(out (IDiskJob Job, Exception? Failure) finished))
        {
            (IDiskJob job, Exception? failure) = finished;
            _diskJobs--;
            try
            {
                if (failure is null)
                    job.Complete();
            }
            catch (Exception error)
            {
                failure = error;
            }

            if (failure is not null)
                Fail(failure);
        }
    }

    /// <summary>Stops the endpoint for good. Call under the gate.</summary>
    public void Fail(Exception error)
    {
        // Closing a socket fails the thread that waits on it, which is no failure of the endpoint.
        if (_hasFailed || (_stopped && error is ObjectDisposedException))
            return;

        _stopped = _hasFailed = true;
        _failed(error);
    }
}
