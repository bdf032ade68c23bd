using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>
/// Whoever answers at one member's address, on the session that this broker dials. All that a broker believes of another comes
/// from here, so that nothing can pass as a member from some other address.
/// </summary>
internal sealed class Peer
{
    private readonly PackBuffer _buffer = new();
    private readonly ClusterOptions _options;
    private bool _hasPongOnSession;
    private ulong _lastCaller;
    private NodeInfo? _infoSent;
    private Instant _pingAt = Instant.LongAgo;

    public Peer(string address, ClusterOptions options, INameService names, Credential[] credentials, RandomSource random)
    {
        Address = address;
        _options = options;
        Dialer = new Dialer(random, names, credentials);
        Dialer.Plan.Names = HostAndPort.TryParse(address, Limits.DefaultPort, out HostAndPort name) ? [name] : [];
    }

    public string Address { get; }

    public Dialer Dialer { get; }

    public Session? Session => Dialer.Session;

    /// <summary>The last that the peer sent, kept while it is down. Never null while <see cref="IsUp"/>.</summary>
    public NodeInfo? NodeInfo { get; private set; }

    /// <inheritdoc cref="NodeInfo"/>
    public Pong? Pong { get; private set; }

    public Instant PongAt { get; private set; } = Instant.LongAgo;

    public PtpClock Clock { get; private set; } = new();

    public bool IsUp { get; private set; }

    /// <summary>Its entry in this broker's configuration. Null for a newcomer, and for a broker of another cluster.</summary>
    public Member? Member { get; set; }

    public Instant NextDeadline => Session is not { } session ? Dialer.NextDeadline : Instant.Min(
        Instant.Min(Dialer.NextDeadline, _pingAt), IsUp ? session.LastHeard + _options.DownAfter : Instant.Never);

    /// <summary>Keeps a session open and reads the peer's node info and pongs.</summary>
    public void Advance(Instant now, NodeInfo mine)
    {
        Dialer.HandleTimeout(now);

        // What waits on a session this silent is stale, and a new one looks the name up again.
        if (Session is { IsConfirmed: true } old && now - old.LastHeard > 2 * _options.IsolatedAfter)
            Dialer.Close();
        if (Dialer.TryOpen(now, wanted: true))
        {
            Session!.Sender(Lane.Urgent).Write(new BrokerGreeting().Write(_buffer));
            _hasPongOnSession = false;
            _pingAt = Instant.LongAgo;
            _infoSent = null;
        }

        if (Session is not null && !ReferenceEquals(_infoSent, mine))
            Send(Lane.Urgent, _infoSent = mine);
        if (Session is { } session)
            Read(now, session.Receiver(Lane.Urgent));
        IsUp = _hasPongOnSession && Session is not null && now < Session.LastHeard + _options.DownAfter;
    }

    /// <summary>Has the next ping leave now, because it has something new to say.</summary>
    public void PingSoon() => _pingAt = Instant.LongAgo;

    /// <summary>Whether a ping should be sent now. Idle pings do not pile up behind one that has not arrived.</summary>
    public bool TakePingTurn(Instant now)
    {
        if (Session is not { } session || now < _pingAt)
            return false;

        bool hasNews = _pingAt == Instant.LongAgo;
        _pingAt = now + _options.RoundTime;
        session.ResetBackoff();
        return hasNews || session.Sender(Lane.Urgent).IsDrained;
    }

    public void Send(Lane lane, PeerMessage message) => Session!.Sender(lane).Write(message.Write(_buffer));

    /// <summary>
    /// Reconnects to a peer that has dialed in. Only once for each of its starts, or two brokers would keep each other reconnecting.
    /// </summary>
    public void HandleCall(ulong instance)
    {
        if (!IsUp && instance != _lastCaller && instance != NodeInfo?.Instance)
            Reconnect();
        _lastCaller = instance;
    }

    /// <summary>Starts over with a new session, on which the peer is told afresh what to send.</summary>
    public void Reconnect()
    {
        Dialer.Close();
        IsUp = false;
    }

    private void Read(Instant now, LaneReceiver lane)
    {
        for (; lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            switch (PeerMessage.Read(_buffer, bytes))
            {
                case NodeInfo info:
                    if (info.Instance != NodeInfo?.Instance)
                    {
                        Pong = null;
                        Clock = new PtpClock();
                        _hasPongOnSession = false;
                    }
                    NodeInfo = info;
                    break;
                case Pong pong when NodeInfo is not null:
                    Pong = pong;
                    PongAt = now;
                    _hasPongOnSession = true;
                    if (pong.Times is { } times)
                        Clock.Add(times, now.Microseconds);
                    break;
            }
        }
    }
}
