using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Congestion;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// Decides for the <see cref="PacketWriter"/> when data, pings and probes may leave, how large a packet is, and how soon it wants an ack.
/// </summary>
internal sealed class SendScheduler(LaneSet lanes, SentPackets sent, CongestionControl congestion, PathMtu mtu, ProbeTimer probeTimer)
{
    private const int MaxPacketsPerAck = 64;
    private const int PriorityBytes = 2 * PacketHeader.MaxDatagramBytes;
    private const int JumboProbeWindowBytes = 2 * PacketHeader.MaxJumboBytes;
    private const int ProbesBeforeSmallOnes = 2;

    private int _probesDue;
    private bool _isPingDue;
    private int _bytesWithDelayedAck;

    /// <summary>When the pacer will allow the data that it last held back.</summary>
    public Instant PacingDeadline { get; private set; } = Instant.Never;

    public bool IsProbeDue => _probesDue > 0;

    public bool IsHandshakeRepeatDue { get; private set; }

    /// <summary>Whether a packet that asks for an immediate ack must be sent, with data or without.</summary>
    public bool IsPingDue => _isPingDue || IsProbeDue;

    /// <inheritdoc cref="SentPackets.Overlap"/>
    public int Overlap => sent.Overlap;

    /// <summary>Has an ack-eliciting packet sent, unless one is in flight. It is probed for until an ack comes.</summary>
    public void Ping() => _isPingDue |= sent.BytesInFlight == 0;

    /// <summary>The probe timeout has expired. Each probe will carry the data of the oldest packet in flight.</summary>
    public void QueueProbes(Instant now, int count, bool repeatsHandshake)
    {
        _probesDue = count;
        IsHandshakeRepeatDue = repeatsHandshake;
        probeTimer.HandleExpired();
        for (int probe = 0; probe < count; probe++)
            sent.TimeOutOldest(now);
    }

    public bool MaySendData(Instant now)
    {
        // Congestion control never blocks a probe (RFC 9002 section 7.5).
        if (IsProbeDue)
            return lanes.HasSendable;

        PacingDeadline = Instant.Never;
        if (!lanes.HasSendable || sent.IsFull)
            return false;

        // The first two lanes may exceed the window a little, so that acks and declarations never wait behind bulk data.
        if (sent.BytesInFlight >= congestion.WindowBytes + (lanes.HasPrioritySendable ? PriorityBytes : 0))
            return false;

        Instant next = congestion.NextSendTime(now, sent.Rtt.Smoothed);
        if (next > now)
            PacingDeadline = next;
        return next <= now;
    }

    /// <summary>The size of the next datagram, unless it is an MTU probe.</summary>
    /// <param name="allowance">What the anti-amplification limit still allows.</param>
    public int ChooseSize(long allowance)
    {
        // After a few probes in vain every other one is small, in case the path has begun to drop large datagrams.
        bool isSmallProbe = IsProbeDue && probeTimer.Unanswered > ProbesBeforeSmallOnes && (probeTimer.Unanswered + _probesDue) % 2 == 0;

        // A window holds several datagrams, so that the loss of one shows in the acks of others.
        int jumboBytes = IsProbeDue ? 0 : Math.Min(mtu.Jumbo?.Bytes ?? 0, congestion.WindowBytes / 4);
        return isSmallProbe ? PathMtu.FloorBytes : (int)Math.Clamp(allowance, PathMtu.FloorBytes, Math.Max(mtu.Bytes, jumboBytes));
    }

    /// <summary>Whether the next packet should probe for a larger MTU, which pays only with several packets of bulk data to come.</summary>
    public bool TryStartMtuProbe(Instant now, bool allowsJumbo, out int bytes)
    {
        bytes = 0;
        if (IsProbeDue || mtu.IsFixed || lanes.Senders[(int)Lane.Bulk].UnsentBytes <= 4 * mtu.Bytes)
            return false;

        bool wantsJumbo = allowsJumbo && mtu.FillsEthernet && congestion is { IsPathLocal: true, WindowBytes: > JumboProbeWindowBytes };
        return wantsJumbo ? (mtu.Jumbo ??= new JumboSize()).TryStartProbe(now, out bytes) : mtu.TryStartProbe(now, out bytes);
    }

    /// <summary>For a packet with data, once that has been taken from the lanes.</summary>
    /// <param name="packetBytes">The packet's size.</param>
    /// <param name="blocksSender">Whether nothing more can be sent until it is answered.</param>
    public AckPolicy ChooseAckPolicy(int packetBytes, bool blocksSender)
    {
        if (!lanes.HasSendable)
            return lanes.IsOutOfCredit ? AckPolicy.Immediate : AckPolicy.EndOfBurst;

        // Four acks for each congestion window keep it moving.
        int bytesPerAck = Math.Min(congestion.WindowBytes / 4, MaxPacketsPerAck * mtu.Bytes);
        bool fillsWindow = sent.BytesInFlight + packetBytes >= congestion.WindowBytes;
        return blocksSender || fillsWindow || _bytesWithDelayedAck + packetBytes >= bytesPerAck ? AckPolicy.Immediate : AckPolicy.Delayed;
    }

    /// <summary>Hands an ack-eliciting packet to loss recovery.</summary>
    public void HandleSent(in SentPacket packet, AckPolicy ackPolicy)
    {
        Invariant.Assert(
            IsPingDue || sent.BytesInFlight < congestion.WindowBytes + PriorityBytes,
            "Only pings and probes ignore the congestion window.");
        probeTimer.HandleSent(packet.SentAt, wasWaiting: IsProbeDue || sent.BytesInFlight > 0);
        sent.Add(packet);
        _bytesWithDelayedAck = ackPolicy == AckPolicy.Delayed ? _bytesWithDelayedAck + packet.Bytes : 0;
        _probesDue = Math.Max(0, _probesDue - 1);
        _isPingDue = false;
    }

    /// <summary>True once for each probe timeout during an encrypted handshake.</summary>
    /// <param name="now">The time.</param>
    /// <param name="isNeeded">False if the peer has shown since that it has the handshake message.</param>
    public bool TryTakeHandshakeRepeat(Instant now, bool isNeeded)
    {
        bool repeats = IsHandshakeRepeatDue && isNeeded;
        IsHandshakeRepeatDue = false;
        if (repeats)
        {
            sent.HandleHandshakeRepeated();
            probeTimer.HandleSent(now, wasWaiting: true);
        }

        return repeats;
    }
}
