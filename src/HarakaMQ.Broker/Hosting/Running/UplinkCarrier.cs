using HarakaMQ.Broker.Uplink;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting.Running;

/// <summary>The uplink's sockets and tunnel. They have a driver of their own, under the broker's gate and without a timer.</summary>
internal sealed class UplinkCarrier(Func<Dialer> dialer) : IUplinkCarrier, IEndpoint, IDisposable
{
    private readonly NameResolver _names = new(new SocketSet(bindsOnDemand: true));
    private EndpointDriver _broker = null!;
    private EndpointDriver _driver = null!;
    private TunnelDialer? _tunnel;
    private bool _isTransmitting;

    public INameService Names => _names;

    public string Details => $"{_names.Problem}{_tunnel}";

    public Instant NextDeadline => Instant.Never;

    /// <summary>Call before the broker's first turn.</summary>
    public void Start(DriverThreads threads, EndpointDriver broker, Uri? webSocket)
    {
        _broker = broker;
        _driver = new EndpointDriver(threads, this, _names, pumped: _ => { }, broker.Fail) { Gate = broker.Gate };
        _tunnel = webSocket is null ? null : new TunnelDialer(webSocket, _driver, lost: () => dialer().Session?.Ping());
    }

    public void Transmit()
    {
        _isTransmitting = true;
        _driver.Pump();
        _isTransmitting = false;
    }

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        dialer().HandleDatagram(now, from, datagram);

    // A datagram or a lookup has come, and the uplink's logic is part of the broker's turn.
    public void Advance(Instant now)
    {
        if (!_isTransmitting)
            _broker.Pump();
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        dialer().PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => null;

    public void Dispose()
    {
        _driver.Dispose();
        lock (_driver.Gate)
            _tunnel?.Dispose();
    }
}
