using System.Net;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Soak;

/// <summary>
/// Many devices behind one socket, as behind one NAT. Each is the client's own logic with an outbox in memory, since ten thousand
/// connections would need tens of thousands of threads.
/// </summary>
internal sealed class Fleet : IEndpoint, IDisposable
{
    private readonly List<Device> _devices = [];
    private readonly Dictionary<ulong, Device> _byId = [];
    private readonly PriorityQueue<Device, Instant> _timers = new();
    private readonly Queue<Device> _ready = new();
    private readonly NameResolver _names = new(new SocketSet(bindsOnDemand: true));
    private readonly EndpointDriver _driver;
    private readonly bool _reads;
    private Device? _sending;

    public Fleet(IPAddress source, bool reads = true)
    {
        _reads = reads;
        _driver = new EndpointDriver(new DriverThreads("fleet"), this, _names, _ => { }, error => Environment.FailFast(null, error));
        lock (_driver.Gate)
            _driver.Add(UdpSocket.Bind(new IPEndPoint(source, 0)));
    }

    public long Received { get; private set; }

    public Instant NextDeadline => _timers.TryPeek(out _, out Instant deadline) ? deadline : Instant.Never;

    public bool AreOutboxesEmpty => Change(() => _devices.TrueForAll(device => device.Core.Outbox.IsEmpty));

    public void Add(string broker, string id, AccessKey? key, params string[] filters) => Change(() =>
    {
        HostAndPort[] brokers = HostAndPort.TryParse(broker, 0, out HostAndPort address) ? [address] : [];
        var outbox = new Outbox(new MemoryFileSystem(), "memory", id, SystemServices.NextRandom);
        var core = new ClientCore(outbox, brokers, key, _names, SystemServices.NextRandom, durable: true, TimeSpan.FromSeconds(20));
        _devices.Add(_byId[outbox.Run] = new Device(core, [.. filters.Select(core.Consumers.OpenSubscription)]));
        return Wake(_devices[^1]);
    });

    /// <summary>Every device contacts the broker in the same instant.</summary>
    public void Resume() => Change(() => _devices.TrueForAll(device =>
    {
        device.Core.Resume(SystemServices.Now);
        return Wake(device);
    }));

    /// <summary>Every device says that it leaves. Its subscriptions stay.</summary>
    public void Close() => Change(() => _devices.TrueForAll(device =>
    {
        device.Core.Close(forGood: false);
        return Wake(device);
    }));

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        if (PacketHeader.TryPeek(datagram, out PacketHeader header)
            && _byId.TryGetValue(header.InitialId != 0 ? header.InitialId : header.SessionId, out Device? device))
        {
            device.Core.HandleDatagram(now, from, datagram);
            if (device.Core.Dialer.Session is { IsConfirmed: true } session)
                _byId[session.SessionId] = device;
            Wake(device);
        }
    }

    public void Advance(Instant now)
    {
        while (_timers.TryPeek(out Device? device, out Instant deadline) && deadline <= now)
        {
            _timers.Dequeue();
            if (deadline == device.TimerAt && Wake(device))
                device.TimerAt = Instant.Never;
        }
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        for (; _sending is not null || (_ready.TryDequeue(out _sending) && Serve(now, _sending)); _sending = null)
        {
            if (_sending.Core.PollTransmit(now, destination, out to, out written))
                return true;
            if (_sending.Core.PollDiskJob(now) is { } sync)
            {
                sync.Run();
                sync.Complete();
            }

            if (_sending.Core.NextDeadline is var deadline && deadline < _sending.TimerAt)
                _timers.Enqueue(_sending, _sending.TimerAt = deadline);
        }

        (to, written) = (default, 0);
        return false;
    }

    public IDiskJob? PollDiskJob(Instant now) => null;

    public void Dispose() => _driver.Dispose();

    private bool Change(Func<bool> change)
    {
        lock (_driver.Gate)
        {
            bool result = change();
            _driver.Pump();
            return result;
        }
    }

    private bool Wake(Device device)
    {
        if (!device.IsReady)
            _ready.Enqueue(device);
        return device.IsReady = true;
    }

    private bool Serve(Instant now, Device device)
    {
        ClientCore core = device.Core;
        device.IsReady = false;
        core.Advance(now);
        foreach (PrefetchBuffer buffer in _reads ? device.Buffers : [])
        {
            for (; core.Consumers.TryTake(buffer, now, out Delivered delivered); Received++)
                core.Consumers.Settle(buffer, delivered.Receipt, Disposition.Acknowledge);
        }

        core.Advance(now);
        core.Events.Clear();
        if (core.Dialer.Session is { } session)
            _byId[session.InitialId] = device;
        return true;
    }

    private sealed class Device(ClientCore core, PrefetchBuffer[] buffers)
    {
        public ClientCore Core => core;

        public PrefetchBuffer[] Buffers => buffers;

        public Instant TimerAt { get; set; } = Instant.Never;

        public bool IsReady { get; set; }
    }
}
