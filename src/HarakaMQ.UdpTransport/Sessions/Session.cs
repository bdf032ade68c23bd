using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Congestion;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// One end of a conversation, in memory only: reliable lanes each way, and a <em>note</em>, a little state that rides on
/// acks and needs no ack itself. Single-threaded: after any input, poll until empty, then rearm the timer.
/// </summary>
internal sealed class Session
{
    public const int MaxNoteBytes = 100;

    private const int MaxPacketsPerAck = 64;
    private const int ExpeditedBytes = 2 * PacketHeader.MaxDatagramBytes;
    private const int ProbesBeforeSmallOnes = 2;

    // A dialer has at most its first window in flight, so a larger offset in an opening only wants our memory.
    private const int MaxOpeningOffset = 32 * 1024;

    private readonly LaneSender[] _senders = [new(), new(), new()];
    private readonly LaneReceiver[] _receivers = [new(), new(), new()];
    private readonly ReceivedPackets _received = new();
    private readonly CongestionControl _congestion = new();
    private readonly PathMtu _mtu;
    private readonly SentPackets _sent;
    private readonly ProbeTimer _probeTimer;
    private PacketHeader _header;
    private Instant _paceDeadline = Instant.Never;
    private int _probesDue;
    private bool _pingDue;
    private int _bytesSinceAsk;
    private byte[] _note = [];
    private bool _noteDue;
    private byte[] _peerNote = [];
    private long _peerNoteNumber = -1;
    private long _peerClockAhead = long.MinValue / 2;

    /// <param name="now">When the session begins.</param>
    /// <param name="header">An opening for the dialer's end, an answer for the listener's.</param>
    /// <param name="peer">Where to send.</param>
    public Session(Instant now, PacketHeader header, PeerAddress peer)
    {
        _header = header;
        Peer = peer;
        LastHeard = now;
        _mtu = new PathMtu(peer.EthernetDatagramBytes);
        _sent = new SentPackets(_senders, _congestion, _mtu);
        _probeTimer = new ProbeTimer(header.OpeningId ^ header.SessionId);
    }

    public ulong OpeningId => _header.OpeningId;

    public ulong SessionId => _header.SessionId;

    /// <summary>Whether the other end has shown that it hears this one. A replayed or forged opening never gets that far.</summary>
    public bool IsProven => _header.Kind == PacketKind.Data;

    public PeerAddress Peer { get; private set; }

    public Instant LastHeard { get; private set; }

    /// <summary>Set while the owner expects the peer's note to change, so that a lost one is asked for again.</summary>
    public bool AwaitsNote { get; set; }

    /// <summary>Set while the owner is about to change its note, so that the ack of a burst waits for it.</summary>
    public bool HoldsAck { get; set; }

    /// <summary>
    /// The owner's clock in microseconds, if the peer needs it. It rides on every packet, so it is fresh even beside a resend.
    /// </summary>
    public long Clock { get; set; }

    public bool HasNote => _note.Length > 0;

    public ReadOnlySpan<byte> PeerNote => _peerNote;

    public bool IsWaiting => _sent.BytesInFlight > 0 || AwaitsNote || Array.Exists(_senders, lane => lane.IsOutOfCredit);

    /// <summary>Whether the session must end: the peer broke the framing, or the packet numbers are running out.</summary>
    public bool IsSpent => _header.Number > uint.MaxValue - ushort.MaxValue || Array.Exists(_receivers, lane => lane.IsBroken);

    public int DatagramBytes => _mtu.Bytes;

    /// <summary>The smoothed time through the network and back. Zero until it is measured.</summary>
    public TimeSpan RoundTrip => _sent.Network.Smoothed;

    public Instant NextDeadline =>
        Instant.Min(Instant.Min(ProbeDeadline, _sent.LossDeadline), Instant.Min(_paceDeadline, _received.AckDeadline(HoldsAck)));

    private Instant ProbeDeadline => IsWaiting ? _probeTimer.Deadline(_sent.Answer) : Instant.Never;

    public LaneSender Sender(Lane lane) => _senders[(int)lane];

    public LaneReceiver Receiver(Lane lane) => _receivers[(int)lane];

    /// <summary>When the peer's <see cref="Clock"/> shows this reading, late by the time that its fastest packet took.</summary>
    public Instant WhenPeerClockReads(long reading) =>
        new(Math.Clamp(reading - _peerClockAhead, 0, Instant.Never.Microseconds) * TimeSpan.TicksPerMicrosecond);

    public void SetNote(ReadOnlySpan<byte> note)
    {
        ArgumentOutOfRangeException.ThrowIfGreaterThan(note.Length, MaxNoteBytes);
        _noteDue |= Replace(ref _note, note);
    }

    /// <summary>Sends a packet that must be answered, and keeps asking until one is.</summary>
    public void Ping() => _pingDue |= _sent.BytesInFlight == 0;

    /// <summary>Says whether the session <see cref="IsProven"/>, and if not, asks for the packet that will prove it.</summary>
    public bool RequireProof()
    {
        if (!IsProven)
            Ping();
        return IsProven;
    }

    /// <summary>Cuts a long backoff short, because there is news to send.</summary>
    public void Hurry() => _probeTimer.Hurry();

    public void MoveTo(PeerAddress peer)
    {
        // A new port alone is a NAT at work, on the same path.
        if (peer.Ip != Peer.Ip)
            _congestion.HandleNewPath();
        Peer = peer;
    }

    /// <summary>Takes a packet that names this session. False if it is malformed.</summary>
    public bool HandlePacket(Instant now, in PeerAddress from, in PacketHeader header, ReadOnlySpan<byte> payload)
    {
        if (!_received.IsNew(header.Number))
            return true;

        var reader = new WireReader(payload);
        var ask = (Ask)reader.ReadByte();
        bool kept = ask <= Ask.Now;
        while (kept && Frame.TryRead(ref reader, out Frame frame))
            kept = HandleFrame(now, header, frame);
        if (!kept || reader.Failed)
            return false;

        // Only the newest packet moves the session, so that a straggler cannot move it back.
        if (header.Number > _received.Newest)
            MoveTo(from);
        if (header.Kind != PacketKind.Opening)
            _header = _header with { Kind = PacketKind.Data, SessionId = header.SessionId };

        _received.Add(now, header.Number, ask);
        LastHeard = now;
        return true;
    }

    /// <summary>Runs the timers that are due. True if a probe will be sent.</summary>
    public bool HandleTimeout(Instant now)
    {
        if (now >= _sent.LossDeadline)
            _sent.DetectLoss(now);
        if (now < ProbeDeadline || _probesDue > 0)
            return false;

        // One probe is usually enough. When it was not, the link is bad, and two double the odds.
        _probesDue = IsProven && _probeTimer.Unanswered > 0 ? 2 : 1;
        _probeTimer.HandleFired();
        for (int probe = 0; probe < _probesDue; probe++)
            _sent.TimeOutOldest(now);
        return true;
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out int written)
    {
        bool probe = _probesDue > 0;
        bool data = probe ? HasSendable() : MaySendData(now);
        bool ping = probe || _pingDue;
        bool feedbackDue = _noteDue || now >= _received.AckDeadline(HoldsAck) || Array.Exists(_receivers, lane => lane.IsCreditDue);
        written = 0;
        if (!data && !ping && !feedbackDue)
            return false;

        var packet = new SentPacket { Number = _header.Number, SentAt = now };
        int size = _mtu.Bytes;
        if (probe && _probeTimer.Unanswered > ProbesBeforeSmallOnes && (_probeTimer.Unanswered + _probesDue) % 2 == 0)
            size = PathMtu.FloorBytes;
        else if (data && !probe && IsProven && Sender(Lane.Bulk).UnsentBytes > 4 * size && _mtu.TryStartProbe(now, out int larger))
            (size, packet.ProbesMtu) = (larger, true);

        var writer = new WireWriter(destination[..(size - PacketHeader.TrailerBytes)]);
        _header.Write(ref writer);
        _header = _header with { Number = _header.Number + 1 };
        Span<byte> askByte = writer.Reserve(1);

        // A probe of the size may well vanish, so it carries nothing that matters.
        if (packet.ProbesMtu)
            writer.Reserve(writer.Room).Clear();
        else
            WriteFrames(now, ref writer, ref packet, feedbackDue || ping || _received.OwesAck, data);

        packet.Bytes = writer.Length + PacketHeader.TrailerBytes;
        Ask ask = ping ? Ask.Now : data ? AskFor(packet.Bytes) : Ask.Nothing;
        askByte[0] = (byte)ask;
        written = PacketHeader.Seal(destination, writer.Length);
        if (ask != Ask.Nothing)
        {
            _probeTimer.HandleAsked(now, wasWaiting: probe || _sent.BytesInFlight > 0);
            _sent.Add(packet);
            _bytesSinceAsk = ask == Ask.Later ? _bytesSinceAsk + packet.Bytes : 0;
            _probesDue = Math.Max(0, _probesDue - 1);
            _pingDue = false;
        }

        return true;
    }

    private static bool Replace(ref byte[] stored, ReadOnlySpan<byte> value)
    {
        if (value.SequenceEqual(stored))
            return false;

        Array.Resize(ref stored, value.Length);
        value.CopyTo(stored);
        return true;
    }

    private bool HandleFrame(Instant now, in PacketHeader header, scoped Frame frame)
    {
        bool progress = false;
        switch (frame.Type)
        {
            case FrameType.Chunk:
                return (header.Kind != PacketKind.Opening || frame.Number < MaxOpeningOffset)
                    && _receivers[frame.Lane].HandleChunk(frame.Number, frame.Bytes);
            case FrameType.Ack:
                Span<Interval> ranges = stackalloc Interval[AckFrame.MaxRanges];
                int count = AckFrame.Read(frame.Bytes, ranges, out TimeSpan delay);
                if (count == 0 || ranges[0].End > _header.Number)
                    return false;

                long newestBefore = _sent.NewestAcked;
                progress = _sent.HandleAck(now, ranges[..count], delay);
                if (_sent.NewestAcked > newestBefore)
                    _probeTimer.HandleAnswered();
                break;
            case FrameType.Credit:
                progress = _senders[frame.Lane].HandleCredit(frame.Number);
                break;
            case FrameType.Clock:
                _peerClockAhead = Math.Max(_peerClockAhead, frame.Number - now.Microseconds);
                break;
            case FrameType.Note when header.Number > _peerNoteNumber:
                _peerNoteNumber = header.Number;
                progress = Replace(ref _peerNote, frame.Bytes);
                break;
        }

        if (progress)
            _probeTimer.HandleProgress(now);
        return true;
    }

    private bool HasSendable() => Array.Exists(_senders, lane => lane.HasSendable);

    private bool MaySendData(Instant now)
    {
        _paceDeadline = Instant.Never;
        if (!HasSendable() || _sent.IsFull)
            return false;

        // A little may pass a full window, so that acks and declarations never wait behind bulk data.
        bool expedited = Sender(Lane.Urgent).HasSendable || Sender(Lane.Control).HasSendable;
        if (_sent.BytesInFlight >= _congestion.WindowBytes + (expedited ? ExpeditedBytes : 0))
            return false;

        Instant next = _congestion.NextSendTime(now, _sent.Network.Smoothed);
        if (next > now)
            _paceDeadline = next;
        return next <= now;
    }

    private Ask AskFor(int packetBytes)
    {
        if (!HasSendable())
            return Array.Exists(_senders, lane => lane.IsOutOfCredit) ? Ask.Now : Ask.WhenReady;

        // Four acks a window keep it moving.
        int bytesPerAck = Math.Min(_congestion.WindowBytes / 4, MaxPacketsPerAck * _mtu.Bytes);
        bool fillsWindow = _sent.BytesInFlight + packetBytes >= _congestion.WindowBytes;
        return fillsWindow || _bytesSinceAsk + packetBytes >= bytesPerAck ? Ask.Now : Ask.Later;
    }

    private void WriteFrames(Instant now, ref WireWriter writer, ref SentPacket packet, bool withFeedback, bool withData)
    {
        if (withFeedback)
            WriteFeedback(now, ref writer);
        if (Clock != 0)
        {
            writer.WriteByte(Frame.Tag(FrameType.Clock));
            writer.WriteVarint(Clock);
        }

        for (int lane = 0; withData && lane < Lanes.Count && writer.Room > Frame.ChunkHeaderBytes; lane++)
        {
            if (_senders[lane].HasSendable)
                packet.Chunks[lane] = _senders[lane].WriteChunk(lane, ref writer);
        }
    }

    // All of this is state, not events: a lost copy is made good by the next.
    private void WriteFeedback(Instant now, ref WireWriter writer)
    {
        _received.WriteAck(now, ref writer);
        for (int lane = 0; lane < Lanes.Count; lane++)
        {
            if (_receivers[lane].NeedsCredit)
            {
                writer.WriteByte(Frame.Tag(FrameType.Credit, lane));
                writer.WriteVarint(_receivers[lane].TakeCredit());
            }
        }

        if (_note.Length > 0)
        {
            writer.WriteByte(Frame.Tag(FrameType.Note));
            writer.WriteByte((byte)_note.Length);
            writer.WriteBytes(_note);
        }

        _noteDue = false;
    }
}
