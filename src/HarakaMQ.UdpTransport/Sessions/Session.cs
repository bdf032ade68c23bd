using System.Buffers.Binary;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Congestion;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// One end of a conversation, in memory only: reliable lanes each way, and a <em>note</em>, a little state that rides on
/// acks and needs no ack itself. Single-threaded: after any input, poll until empty, then rearm the timer.
/// </summary>
internal sealed class Session
{
    public const int MaxStatusBytes = 100;

    private const int MaxPacketsPerAck = 64;
    private const int ExpeditedBytes = 2 * PacketHeader.MaxDatagramBytes;
    private const int ProbesBeforeSmallOnes = 2;
    private const int RoomForChallenge = 32;

    // A dialer has at most its first window in flight, so openings that reach further only want our memory.
    private const int MaxOpeningBytes = 20 * 1024;

    private readonly LaneSender[] _senders = [new(), new(), new()];
    private readonly LaneReceiver[] _receivers = [new(), new(), new()];
    private readonly ReceivedPackets _received = new();
    private readonly CongestionControl _congestion = new();
    private readonly PathMtu _mtu;
    private readonly SentPackets _sent;
    private readonly ProbeTimer _probeTimer;
    private readonly NoiseChannel? _noise;
    private readonly PathValidator? _address;
    private PacketHeader _header;
    private bool _greetingDue;
    private ulong _echo;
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
    /// <param name="noise">Null for a session that is not encrypted.</param>
    /// <param name="address">For the listener's end. A dialer chose its peer's address itself.</param>
    public Session(Instant now, PacketHeader header, PeerAddress peer, NoiseChannel? noise = null, PathValidator? address = null)
    {
        (_header, _noise, _address) = (header, noise, address);
        Peer = peer;
        LastHeard = now;
        _mtu = new PathMtu(peer.EthernetDatagramBytes);
        _sent = new SentPackets(_senders, _congestion, _mtu);
        _probeTimer = new ProbeTimer(header.InitialId ^ header.SessionId);
    }

    public ulong InitialId => _header.InitialId;

    public ulong SessionId => _header.SessionId;

    /// <summary>Whether the other end has shown that it hears this one. A replayed or forged opening never gets that far.</summary>
    public bool IsConfirmed => _header.Kind == PacketKind.Data;

    /// <summary>At a listener with a secret, who has dialed.</summary>
    public Identity? Caller { get; init; }

    public PeerAddress Peer { get; private set; }

    /// <summary>Whether the other end has shown that it is at <see cref="Peer"/>.</summary>
    public bool IsAddressValidated => _address?.IsConfirmed != false;

    /// <summary>The most that an encrypted opening or answer may have. It cannot be cut anew if the path carries less.</summary>
    public int MaxGreetingBytes { get; init; } = PathMtu.FloorBytes;

    public int GreetingBytes => _noise?.Greeting?.Length ?? 0;

    public Instant LastHeard { get; private set; }

    /// <summary>Set while the owner expects the peer's note to change, so that a lost one is asked for again.</summary>
    public bool AwaitsStatus { get; set; }

    /// <summary>Set while the owner is about to change its note, so that the ack of a burst waits for it.</summary>
    public bool HoldsAck { get; set; }

    /// <summary>
    /// The owner's clock in microseconds, if the peer needs it. It rides on every packet, so it is fresh even beside a resend.
    /// </summary>
    public long Clock { get; set; }

    public bool HasStatus => _note.Length > 0;

    public ReadOnlySpan<byte> PeerStatus => _peerNote;

    public bool IsWaiting => _sent.BytesInFlight > 0 || AwaitsStatus || Array.Exists(_senders, lane => lane.IsOutOfCredit);

    /// <summary>Whether the session must end: the peer broke the framing, or the packet numbers are running out.</summary>
    public bool IsSpent => _header.Number > uint.MaxValue - ushort.MaxValue || Array.Exists(_receivers, lane => lane.IsBroken);

    public int DatagramBytes => _mtu.Bytes;

    /// <summary>The smoothed time through the network and back. Zero until it is measured.</summary>
    public TimeSpan RoundTrip => _sent.Network.Smoothed;

    public double Loss => _sent.Loss;

    public Instant NextDeadline =>
        Instant.Min(Instant.Min(ProbeDeadline, _sent.LossDeadline), Instant.Min(_paceDeadline, _received.AckDeadline(HoldsAck)));

    private long Allowance => _address?.Allowance ?? long.MaxValue;

    private Instant ProbeDeadline => IsWaiting ? _probeTimer.Deadline(_sent.Answer) : Instant.Never;

    public LaneSender Sender(Lane lane) => _senders[(int)lane];

    public LaneReceiver Receiver(Lane lane) => _receivers[(int)lane];

    /// <summary>When the peer's <see cref="Clock"/> shows this reading, late by the time that its fastest packet took.</summary>
    public Instant WhenPeerClockReads(long reading) =>
        new(Math.Clamp(reading - _peerClockAhead, 0, Instant.Never.Microseconds) * TimeSpan.TicksPerMicrosecond);

    public void SetStatus(ReadOnlySpan<byte> note)
    {
        ArgumentOutOfRangeException.ThrowIfGreaterThan(note.Length, MaxStatusBytes);
        _noteDue |= Replace(ref _note, note);
    }

    /// <summary>Sends a packet that must be answered, and keeps asking until one is.</summary>
    public void Ping() => _pingDue |= _sent.BytesInFlight == 0;

    /// <summary>Says whether the session <see cref="IsConfirmed"/>, and if not, asks for the packet that will prove it.</summary>
    public bool RequireConfirmation()
    {
        if (!IsConfirmed)
            Ping();
        return IsConfirmed;
    }

    /// <summary>Cuts a long backoff short, because there is news to send.</summary>
    public void ResetBackoff() => _probeTimer.ResetBackoff();

    /// <summary>Counts bytes against what an unproven address may be sent. False if they are too many.</summary>
    public bool TrySpend(int bytes) => _address?.TrySpend(bytes) != false;

    /// <summary>Ends the session's use of native memory, which the collector would be slow to free. Nothing may be sent after.</summary>
    public void ForgetKeys() => _noise?.ForgetKeys();

    public void MoveTo(PeerAddress peer)
    {
        // A new port alone is a NAT at work, on the same path.
        if (peer.Ip != Peer.Ip)
        {
            _congestion.HandleNewPath();
            _address?.HandleMove();
        }

        Peer = peer;
    }

    /// <summary>The encrypted answer as it was sent, for a dialer that has repeated its opening. Null if there is none to send.</summary>
    public byte[]? RepeatAnswer(in PeerAddress to)
    {
        if (_noise?.Greeting is not { } answer)
            return null;

        if (to.Ip != Peer.Ip)
            _address?.HandleLeak();
        _sent.HandleFirstRepeated();
        return answer;
    }

    /// <summary>Checks or decrypts a datagram that names this session, and takes it. False if it is forged or malformed.</summary>
    public bool HandleDatagram(Instant now, in PeerAddress from, in PacketHeader header, ReadOnlySpan<byte> datagram)
    {
        if (header.IsEncrypted != (_noise is not null))
            return false;
        if (_noise is null)
            return HandlePacket(now, from, header, datagram[header.Length..^PacketHeader.TrailerBytes], datagram.Length);

        // A repeat is no sign of life: anyone could have sent it.
        return _received.IsNew(header.Number)
            && _noise.TryOpen(header, datagram, stackalloc byte[datagram.Length], out ReadOnlySpan<byte> payload)
            && HandlePacket(now, from, header, payload, datagram.Length);
    }

    /// <summary>Takes the frames of a datagram that has passed its check. False if they are malformed.</summary>
    public bool HandlePacket(Instant now, in PeerAddress from, in PacketHeader header, ReadOnlySpan<byte> payload, int datagramBytes)
    {
        if (!_received.IsNew(header.Number))
            return true;

        var reader = new WireReader(payload);
        var ask = (AckPolicy)reader.ReadByte();
        bool kept = ask <= AckPolicy.Immediate;
        _echo = 0;
        while (kept && Frame.TryRead(ref reader, out Frame frame))
            kept = HandleFrame(now, header, frame);
        if (!kept || reader.Failed)
            return false;

        // Only the newest packet moves the session, so that a straggler cannot move it back.
        if (header.Number > _received.Newest && from != Peer)
        {
            // What went unanswered at the old address says nothing about the new one.
            MoveTo(from);
            _probeTimer.HandleProgress(now);
        }

        if (from.Ip == Peer.Ip)
            _address?.HandleReceived(datagramBytes);
        if (header.Kind != PacketKind.Initial)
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
        if (now < ProbeDeadline || _probesDue > 0 || _greetingDue)
            return false;

        Probe(now);
        return true;
    }

    /// <summary>Sends again now, without waiting for the timer.</summary>
    public void Probe(Instant now)
    {
        // One probe is usually enough. When it was not, the link is bad, and two double the odds.
        _probesDue = _noise?.AwaitsResponse == true ? 0 : IsConfirmed && _probeTimer.Unanswered > 0 ? 2 : 1;
        _greetingDue = _noise?.Greeting is not null;
        _probeTimer.HandleFired();
        for (int probe = 0; probe < _probesDue; probe++)
            _sent.TimeOutOldest(now);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out int written)
    {
        // What an unproven address may not be sent is as good as lost, and is made up for in the same way.
        while (TryRepeatGreeting(now, destination, out written)
            || (_noise?.AwaitsResponse != true && TryWrite(now, destination, out written)))
        {
            if (TrySpend(written))
                return true;
        }

        return false;
    }

    private bool TryRepeatGreeting(Instant now, Span<byte> destination, out int written)
    {
        byte[]? greeting = _greetingDue ? _noise!.Greeting : null;
        (_greetingDue, written) = (false, greeting?.Length ?? 0);
        if (greeting is null)
            return false;

        greeting.CopyTo(destination);
        _sent.HandleFirstRepeated();
        _probeTimer.HandleAsked(now, wasWaiting: true);
        return true;
    }

    private bool TryWrite(Instant now, Span<byte> destination, out int written)
    {
        // The ack of a ping brings the echo that lifts the limit.
        bool isLimited = Allowance < PathMtu.FloorBytes;
        if (isLimited && HasSendable())
            Ping();

        bool probe = _probesDue > 0;
        bool data = (probe ? HasSendable() : MaySendData(now)) && !isLimited;
        bool ping = probe || _pingDue;
        bool feedbackDue = _noteDue || now >= _received.AckDeadline(HoldsAck) || Array.Exists(_receivers, lane => lane.IsCreditDue);
        written = 0;
        if (!data && !ping && !feedbackDue)
            return false;

        var packet = new SentPacket { Number = _header.Number, SentAt = now };
        int trailBytes = _noise?.TrailBytes ?? PacketHeader.TrailerBytes;
        var writer = new WireWriter(destination[..(ChooseSize(now, probe, data, ref packet) - trailBytes)]);

        // Only the first encrypted packet is a handshake message.
        PacketHeader header = _noise is not null && _header.Number > 0 ? _header with { Kind = PacketKind.Data } : _header;
        header.Write(ref writer);
        _header = _header with { Number = _header.Number + 1 };
        writer.Reserve(_noise?.LeadBytes ?? 0);
        Span<byte> askByte = writer.Reserve(1);

        // A probe of the size may well vanish, so it carries nothing that matters.
        if (packet.IsMtuProbe)
            writer.Reserve(writer.Room).Clear();
        else
            WriteFrames(now, ref writer, ref packet, feedbackDue || ping || _received.OwesAck, data);

        written = packet.Bytes = writer.Length + trailBytes;
        AckPolicy ask = ping ? AckPolicy.Immediate : data ? AskFor(packet.Bytes, header) : AckPolicy.None;
        askByte[0] = (byte)ask;
        if (_noise is null)
            Crc32C.Seal(destination[..written]);
        else
            _noise.Seal(header, destination[..written]);
        if (ask != AckPolicy.None)
        {
            _probeTimer.HandleAsked(now, wasWaiting: probe || _sent.BytesInFlight > 0);
            _sent.Add(packet);
            _bytesSinceAsk = ask == AckPolicy.Delayed ? _bytesSinceAsk + packet.Bytes : 0;
            _probesDue = Math.Max(0, _probesDue - 1);
            _pingDue = false;
        }

        return true;
    }

    private int ChooseSize(Instant now, bool probe, bool data, ref SentPacket packet)
    {
        if (_noise is not null && _header.Number == 0)
            return Math.Max(MaxGreetingBytes, _noise.LeadBytes + 128);
        if (probe && _probeTimer.Unanswered > ProbesBeforeSmallOnes && (_probeTimer.Unanswered + _probesDue) % 2 == 0)
            return PathMtu.FloorBytes;
        if (!IsAddressValidated)
            return (int)Math.Clamp(Allowance, PathMtu.FloorBytes, _mtu.Bytes);

        int larger = 0;
        packet.IsMtuProbe = data && !probe && IsConfirmed && Sender(Lane.Bulk).UnsentBytes > 4 * _mtu.Bytes
            && _mtu.TryStartProbe(now, out larger);
        return packet.IsMtuProbe ? larger : _mtu.Bytes;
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
                return (header.Kind != PacketKind.Initial || frame.Number + ReceivedBeside(frame.Lane) < MaxOpeningBytes)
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
            case FrameType.PathChallenge:
                // After a move the listener may have too little allowance left to ask. In an answer it can wait for the next packet.
                _echo = BinaryPrimitives.ReadUInt64LittleEndian(frame.Bytes);
                if (header.Kind == PacketKind.Data)
                    Ping();
                break;
            case FrameType.PathResponse:
                _address?.HandleEcho(BinaryPrimitives.ReadUInt64LittleEndian(frame.Bytes));
                break;
            case FrameType.Status when header.Number > _peerNoteNumber:
                _peerNoteNumber = header.Number;
                progress = Replace(ref _peerNote, frame.Bytes);
                break;
        }

        if (progress)
            _probeTimer.HandleProgress(now);
        return true;
    }

    private long ReceivedBeside(int lane) => _receivers.Sum(receiver => receiver.End) - _receivers[lane].End;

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

    private AckPolicy AskFor(int packetBytes, in PacketHeader header)
    {
        if (header is { IsEncrypted: true, Kind: PacketKind.Initial } && HasSendable())
            return AckPolicy.Immediate;
        if (!HasSendable())
            return Array.Exists(_senders, lane => lane.IsOutOfCredit) ? AckPolicy.Immediate : AckPolicy.EndOfBurst;

        // Four acks a window keep it moving.
        int bytesPerAck = Math.Min(_congestion.WindowBytes / 4, MaxPacketsPerAck * _mtu.Bytes);
        bool fillsWindow = _sent.BytesInFlight + packetBytes >= _congestion.WindowBytes;
        return fillsWindow || _bytesSinceAsk + packetBytes >= bytesPerAck ? AckPolicy.Immediate : AckPolicy.Delayed;
    }

    private void WriteFrames(Instant now, ref WireWriter writer, ref SentPacket packet, bool withFeedback, bool withData)
    {
        if (withFeedback)
            WriteFeedback(now, ref writer);
        if ((_address?.Challenge ?? _echo) is not 0 and var token)
        {
            writer.WriteByte(Frame.Tag(_address is null ? FrameType.PathResponse : FrameType.PathChallenge));
            writer.WriteUInt64(token);
        }

        if (Clock != 0)
        {
            writer.WriteByte(Frame.Tag(FrameType.Clock));
            writer.WriteVarint(Clock);
        }

        for (int lane = 0; withData && lane < Lanes.Count && writer.Room > Frame.ChunkHeaderBytes; lane++)
        {
            if (_senders[lane].HasSendable)
                packet.Chunks[lane] = _senders[lane].WriteChunk(lane, ref writer, overlaps: _sent.IsLossCostly);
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

        // Where not both may be sent, the challenge matters more.
        if (_note.Length > 0 && writer.Length + _note.Length + RoomForChallenge <= Allowance)
        {
            writer.WriteByte(Frame.Tag(FrameType.Status));
            writer.WriteByte((byte)_note.Length);
            writer.WriteBytes(_note);
        }

        _noteDue = false;
    }
}
