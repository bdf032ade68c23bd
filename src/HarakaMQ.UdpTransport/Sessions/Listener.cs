using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>What the listener's owner does with one session.</summary>
internal interface ISessionHandler
{
    /// <summary>Reads and fills the lanes. Called before the session sends, after any input or wake-up.</summary>
    void Serve(Instant now);

    void HandleClosed();
}

/// <summary>The listening side: finds or starts each datagram's session, and gives sessions their turn to send.</summary>
internal sealed class Listener(RandomSource random, Func<Session, ISessionHandler> accept)
{
    public const int MaxSessions = 50_000;

    /// <summary>Longer than a dialer keeps a silent session, so that a waking device is not sent a reset.</summary>
    public static readonly TimeSpan IdleTimeout = TimeSpan.FromSeconds(60);

    private const int MaxQueuedSignals = 16_384;

    private readonly Dictionary<ulong, Entry> _byOpeningId = [];
    private readonly Dictionary<ulong, Entry> _bySessionId = [];
    private readonly Queue<Entry> _ready = new();
    private readonly PriorityQueue<Entry, Instant> _timers = new();
    private readonly Queue<(PacketHeader Header, PeerAddress To)> _signals = new();
    private Entry? _sending;

    public int SessionCount => _bySessionId.Count;

    public TrafficCounters Traffic { get; } = new();

    public Instant NextDeadline => _timers.TryPeek(out _, out Instant deadline) ? deadline : Instant.Never;

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        Traffic.Received++;
        if (!PacketHeader.TryOpen(datagram, out PacketHeader header, out ReadOnlySpan<byte> payload)
            || !HandlePacket(now, from, header, payload))
        {
            Traffic.Dropped++;
        }
    }

    public void HandleTimeout(Instant now)
    {
        while (_timers.TryPeek(out Entry? entry, out Instant deadline) && deadline <= now)
        {
            _timers.Dequeue();
            if (deadline != entry.TimerAt)
                continue;

            entry.TimerAt = Instant.Never;
            Wake(entry);
        }
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        while (_sending is not null || TryStartTurn(now))
        {
            Entry entry = _sending!;
            if (!entry.IsClosed && entry.Session.PollTransmit(now, destination, out written))
            {
                to = entry.Session.Peer;
                Traffic.Sent++;
                return true;
            }

            // A timer that is set too early is left to fire: that is cheaper than moving it after every packet.
            if (!entry.IsClosed && entry.Session.NextDeadline is var deadline && deadline < entry.TimerAt)
                _timers.Enqueue(entry, entry.TimerAt = deadline);
            _sending = null;
        }

        bool hasSignal = _signals.TryDequeue(out var signal);
        to = signal.To;
        written = hasSignal ? signal.Header.WriteAlone(destination) : 0;
        Traffic.Sent += hasSignal ? 1 : 0;
        return hasSignal;
    }

    /// <summary>Has the session's handler served again, because it has something to say.</summary>
    public void Wake(Session session)
    {
        if (_bySessionId.TryGetValue(session.SessionId, out Entry? entry))
            Wake(entry);
    }

    /// <summary>Forgets a session. Its dialer finds out when it next sends.</summary>
    public void Close(Session session)
    {
        if (!_bySessionId.Remove(session.SessionId, out Entry? entry))
            return;

        _byOpeningId.Remove(session.OpeningId);
        entry.IsClosed = true;
        entry.Handler.HandleClosed();
    }

    /// <summary>Forgets a session, and has its dialer open another now.</summary>
    public void Reset(Session session)
    {
        Close(session);
        Signal(new PacketHeader(PacketKind.Reset, 0, session.SessionId), session.Peer);
    }

    /// <summary>Gives a session to another handler, once its first words have shown what it is for.</summary>
    public void HandOver(Session session, ISessionHandler handler) => _bySessionId[session.SessionId].Handler = handler;

    public void CloseIdleSessions(Instant now)
    {
        foreach (Entry entry in _bySessionId.Values)
        {
            if (now - entry.Session.LastHeard >= IdleTimeout)
                Close(entry.Session);
        }
    }

    /// <summary>Asks whoever is at <paramref name="to"/> to get in touch, if it is the run <paramref name="token"/>.</summary>
    public void Nudge(PeerAddress to, ulong token) => Signal(new PacketHeader(PacketKind.Nudge, token, 0), to);

    private bool HandlePacket(Instant now, in PeerAddress from, in PacketHeader header, ReadOnlySpan<byte> payload)
    {
        if (header.Kind is not (PacketKind.Opening or PacketKind.Data))
            return false;

        Entry? entry = header.Kind == PacketKind.Data
            ? _bySessionId.GetValueOrDefault(header.SessionId)
            : _byOpeningId.GetValueOrDefault(header.OpeningId);
        if (entry is not null)
        {
            Wake(entry);
            return entry.Session.HandlePacket(now, from, header, payload);
        }

        if (header.Kind == PacketKind.Data)
        {
            Signal(new PacketHeader(PacketKind.Reset, 0, header.SessionId), from);
            return true;
        }

        if (SessionCount >= MaxSessions)
            return false;

        var session = new Session(now, new PacketHeader(PacketKind.Answer, header.OpeningId, random()), from);
        if (_bySessionId.ContainsKey(session.SessionId) || !session.HandlePacket(now, from, header, payload))
            return false;

        entry = _bySessionId[session.SessionId] = _byOpeningId[session.OpeningId] = new Entry(session, accept(session));
        Wake(entry);
        return true;
    }

    private void Signal(PacketHeader header, PeerAddress to)
    {
        // Signals are hints that get repeated, so a flood may drop some.
        if (_signals.Count < MaxQueuedSignals)
            _signals.Enqueue((header, to));
    }

    private void Wake(Entry entry)
    {
        if (!entry.IsReady)
            _ready.Enqueue(entry);
        entry.IsReady = true;
    }

    private bool TryStartTurn(Instant now)
    {
        if (!_ready.TryDequeue(out _sending))
            return false;

        _sending.IsReady = false;
        if (!_sending.IsClosed)
        {
            _sending.Session.HandleTimeout(now);
            _sending.Handler.Serve(now);
        }

        if (_sending.Session.IsSpent)
            Close(_sending.Session);
        return true;
    }

    private sealed class Entry(Session session, ISessionHandler handler)
    {
        public Session Session { get; } = session;

        public ISessionHandler Handler { get; set; } = handler;

        public Instant TimerAt { get; set; } = Instant.Never;

        public bool IsReady { get; set; }

        public bool IsClosed { get; set; }
    }
}
