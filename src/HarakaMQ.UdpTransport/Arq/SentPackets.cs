using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Congestion;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>Selective repeat: learns each packet's fate from the acks, and tells the lanes, the window and the path.</summary>
internal sealed class SentPackets(LaneSender[] lanes, CongestionControl congestion, PathMtu mtu)
{
    private const int ReorderPackets = 3;
    private const int MaxRemembered = 4096;
    private const short LossWindowPackets = 1024;
    private static readonly TimeSpan TimerGrain = TimeSpan.FromMilliseconds(1);
    private static readonly TimeSpan LongRoundTrip = TimeSpan.FromMilliseconds(30);

    private readonly Deque<SentPacket> _packets = new();
    private RttEstimator _network;
    private RttEstimator _answer;

    // Eighths of a round trip to wait for a straggler. Above one, the path is known to reorder.
    private int _patience = 1;
    private bool _firstWasRepeated;
    private short _recent;
    private short _recentlyLost;

    public int BytesInFlight { get; private set; }

    public long NewestAcked { get; private set; } = -1;

    public bool IsFull => _packets.Count >= MaxRemembered;

    /// <summary>The time through the network alone.</summary>
    public RttEstimator Network => _network;

    /// <summary>The time until an ack arrives, with however long the peer held it.</summary>
    public RttEstimator Answer => _answer;

    /// <summary>The share of the last thousand or so packets that was given up and never acknowledged.</summary>
    public double Loss => _recent == 0 ? 0 : (double)_recentlyLost / _recent;

    /// <summary>Whether the path loses packets, and is so long that waiting for each resend would hold a stream up.</summary>
    public bool IsLossCostly => _recentlyLost > 0 && _network.Smoothed >= LongRoundTrip;

    /// <summary>When a packet that was overtaken will count as lost.</summary>
    public Instant LossDeadline { get; private set; } = Instant.Never;

    public void Add(in SentPacket packet)
    {
        _packets.Add(packet);
        if (++_recent == LossWindowPackets)
            (_recent, _recentlyLost) = (LossWindowPackets / 2, (short)(_recentlyLost / 2));
        BytesInFlight += packet.Bytes;
        congestion.HandleSent(packet.Bytes, BytesInFlight);
    }

    /// <summary>A handshake message was sent again under its own number, so its ack tells nothing of the round trip.</summary>
    public void HandleFirstRepeated() => _firstWasRepeated = true;

    /// <summary>Takes ranges newest first. True if they acknowledged lane data for the first time.</summary>
    public bool HandleAck(Instant now, ReadOnlySpan<Interval> ranges, TimeSpan delay)
    {
        bool ackedData = false;
        SentPacket? newest = null;
        for (int index = 0, range = ranges.Length - 1; index < _packets.Count && range >= 0;)
        {
            ref SentPacket packet = ref _packets[index];
            if (packet.Number >= ranges[range].End)
            {
                range--;
                continue;
            }

            if (packet.Number >= ranges[range].Start && packet.State != PacketState.Acked)
            {
                newest = packet;
                ackedData |= Acknowledge(now, ref packet);
            }

            index++;
        }

        if (newest is not { } sample || sample.Number < NewestAcked)
            return ackedData;

        NewestAcked = sample.Number;
        if (sample.Number == 0 && _firstWasRepeated)
            return ackedData;

        TimeSpan elapsed = now - sample.SentAt;
        _network.Add(delay < elapsed ? elapsed - delay : elapsed);

        // After a timeout, a long delay more likely means that earlier acks were lost than that the peer held this one.
        _answer.Add(sample.State == PacketState.TimedOut ? _network.Latest : elapsed);
        DetectLoss(now);
        congestion.HandleRoundTrip(now, sample.SentAt, _network.Latest);
        mtu.DetectBlackHole(now);
        return ackedData;
    }

    public void DetectLoss(Instant now)
    {
        TimeSpan roundTrip = Durations.Max(_network.Smoothed, _network.Latest);
        TimeSpan wait = Durations.Max(TimerGrain, roundTrip * (8 + _patience) / 8);
        LossDeadline = Instant.Never;
        for (int index = 0; index < _packets.Count && _packets[index].Number < NewestAcked; index++)
        {
            ref SentPacket packet = ref _packets[index];
            if (packet.State != PacketState.InFlight)
                continue;

            if (now >= packet.SentAt + wait || (_patience == 1 && packet.Number + ReorderPackets <= NewestAcked))
                GiveUp(now, ref packet, PacketState.Lost);
            else
                LossDeadline = Instant.Min(LossDeadline, packet.SentAt + wait);
        }

        // A lost packet is remembered for a while, because its ack may yet show that the path reorders.
        while (_packets.Count > 0 && _packets[0] is { State: not PacketState.InFlight } first
            && (first.State == PacketState.Acked || (first.Number < NewestAcked && now >= first.SentAt + (2 * wait))))
        {
            _packets.RemoveFirst();
        }
    }

    /// <summary>Makes room for a probe, which will carry the data of the oldest packet in flight.</summary>
    public void TimeOutOldest(Instant now)
    {
        for (int index = 0; index < _packets.Count; index++)
        {
            if (_packets[index].State == PacketState.InFlight)
            {
                GiveUp(now, ref _packets[index], PacketState.TimedOut);
                break;
            }
        }

        while (_packets.Count >= MaxRemembered && _packets[0].State != PacketState.InFlight)
            _packets.RemoveFirst();
    }

    private bool Acknowledge(Instant now, ref SentPacket packet)
    {
        if (packet.State == PacketState.InFlight)
            BytesInFlight -= packet.Bytes;
        else if (packet.State == PacketState.Lost)
            _patience = Math.Min(_patience + 1, 8);

        if (packet.State != PacketState.InFlight && !packet.IsMtuProbe && _recentlyLost > 0)
            _recentlyLost--;
        packet.State = PacketState.Acked;
        congestion.HandleAcked(packet.Bytes);
        mtu.HandleAcked(now, packet.Number, packet.Bytes, packet.IsMtuProbe);

        bool hadData = false;
        for (int lane = 0; lane < Lanes.Count; lane++)
        {
            if (packet.Chunks[lane].Length > 0)
            {
                lanes[lane].HandleAcked(packet.Chunks[lane]);
                hadData = true;
            }
        }

        return hadData;
    }

    private void GiveUp(Instant now, ref SentPacket packet, PacketState fate)
    {
        packet.State = fate;
        BytesInFlight -= packet.Bytes;
        mtu.HandleLost(now, packet.Number, packet.Bytes, packet.IsMtuProbe);
        if (!packet.IsMtuProbe && _recentlyLost < _recent)
            _recentlyLost++;
        if (fate == PacketState.Lost && !packet.IsMtuProbe)
            congestion.HandleLost(packet.SentAt);
        for (int lane = 0; lane < Lanes.Count; lane++)
            lanes[lane].HandleLost(packet.Chunks[lane]);
    }
}
