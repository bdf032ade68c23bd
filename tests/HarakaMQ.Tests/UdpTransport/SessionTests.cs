using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Tests.UdpTransport;

/// <summary>Two ends in memory, with each datagram passed or dropped by hand.</summary>
public sealed class SessionTests
{
    private static readonly PeerAddress Here = new(1, 1, IsV6: false);

    private readonly Session _dialer = new(default, new PacketHeader(PacketKind.Initial, 1, 0), Here);
    private readonly Session _listener = new(default, new PacketHeader(PacketKind.HandshakeResponse, 1, 2), Here);
    private Instant _now;

    [Fact]
    public void A_gap_is_reported_at_once_and_only_what_is_missing_is_resent()
    {
        _dialer.Sender(Lane.Bulk).Write(new byte[8000]);
        List<byte[]> first = Poll(_dialer);
        _listener.HoldsAck = true;
        Deliver(_listener, first.Where((_, index) => index != 1));
        Assert.False(_listener.Receiver(Lane.Bulk).TryPeek(out _));

        Deliver(_dialer, Poll(_listener));
        List<byte[]> resent = Poll(_dialer);
        Deliver(_listener, resent);

        Assert.InRange(resent.Sum(datagram => datagram.Length), first[1].Length, first[1].Length + 50);
        Assert.True(_listener.Receiver(Lane.Bulk).TryPeek(out ReadOnlySpan<byte> message));
        Assert.Equal(8000, message.Length);
    }

    [Fact]
    public void One_ack_covers_a_burst_and_is_not_acked_itself()
    {
        _dialer.Sender(Lane.Bulk).Write(new byte[8000]);
        Deliver(_listener, Poll(_dialer));
        Deliver(_dialer, [Assert.Single(Poll(_listener))]);

        Assert.Empty(Poll(_dialer));
        Assert.Equal(Instant.Never, _dialer.NextDeadline);
        Assert.Equal(Instant.Never, _listener.NextDeadline);
    }

    [Fact]
    public void A_lost_tail_is_probed_for()
    {
        _dialer.Sender(Lane.Bulk).Write("lost"u8);
        Assert.Single(Poll(_dialer));

        _now = _dialer.NextDeadline;
        Deliver(_listener, Poll(_dialer));

        Assert.True(_listener.Receiver(Lane.Bulk).TryPeek(out ReadOnlySpan<byte> message));
        Assert.Equal("lost"u8, message);
    }

    [Theory]
    [InlineData(100, true, 30, true)]
    [InlineData(100, true, 200, false)]
    [InlineData(100, false, 30, false)]
    [InlineData(5, true, 30, false)]
    [InlineData(10, true, 30, true, 2)]
    [InlineData(10, true, 30, false, 3)]
    public void A_small_packet_makes_up_for_those_before_it_only_on_a_long_path_that_has_lost_one(
        double roundTripMs, bool hasLost, int messageBytes, bool isMadeUpFor, int drops = 1)
    {
        LaneSender lane = _dialer.Sender(Lane.Bulk);
        LaneReceiver arrivals = _listener.Receiver(Lane.Bulk);
        lane.Write(new byte[8000]);
        for (List<byte[]> sent = [.. Poll(_dialer).Skip(hasLost ? 1 : 0)]; !lane.IsDrained; sent = Poll(_dialer))
        {
            Deliver(_listener, sent);
            List<byte[]> acks = Poll(_listener);
            _now += TimeSpan.FromMilliseconds(roundTripMs);
            Deliver(_dialer, acks);
        }

        Assert.True(arrivals.TryPeek(out _));
        arrivals.Consume();
        byte[] dropped = [.. Enumerable.Repeat((byte)7, messageBytes)];
        for (int drop = 0; drop < drops; drop++)
        {
            lane.Write(dropped);
            Assert.Single(Poll(_dialer));
        }

        lane.Write(new byte[messageBytes]);
        Deliver(_listener, [Assert.Single(Poll(_dialer))]);

        Assert.Equal(isMadeUpFor, arrivals.TryPeek(out ReadOnlySpan<byte> message));
        Assert.Equal(isMadeUpFor ? dropped : [], message.ToArray());
    }

    [Theory]
    [InlineData(0.2, 0.2, 5)]
    [InlineData(100, 100, 200)]
    [InlineData(4000, 4000, 7000)]
    public void The_timeout_follows_the_round_trip(double roundTripMs, double atLeastMs, double atMostMs)
    {
        for (int exchange = 0; exchange < 30; exchange++)
        {
            _dialer.Sender(Lane.Bulk).Write("x"u8);
            Deliver(_listener, Poll(_dialer));
            List<byte[]> acks = Poll(_listener);
            _now += TimeSpan.FromMilliseconds(roundTripMs);
            Deliver(_dialer, acks);
        }

        _dialer.Sender(Lane.Bulk).Write("x"u8);
        Poll(_dialer);

        Assert.InRange((_dialer.NextDeadline - _now).TotalMilliseconds, atLeastMs, atMostMs);
    }

    [Fact]
    public void Control_passes_bulk_data_that_has_filled_the_window()
    {
        _dialer.Sender(Lane.Bulk).Write(new byte[1_000_000]);
        Poll(_dialer);

        _dialer.Sender(Lane.Control).Write("ack"u8);
        Deliver(_listener, [Assert.Single(Poll(_dialer))]);

        Assert.True(_listener.Receiver(Lane.Control).TryPeek(out _));
    }

    [Fact]
    public void A_lane_that_is_not_read_stops_its_sender_until_it_is()
    {
        int written = 0;
        for (int round = 0; round < 200; round++)
        {
            for (; _dialer.Sender(Lane.Bulk).HasRoom; written++)
                _dialer.Sender(Lane.Bulk).Write(new byte[10_000]);
            Exchange();
        }

        Assert.InRange(written * 10_000, Lanes.WindowBytes, (2 * Lanes.WindowBytes) + 10_000);
        for (int round = 0; round < 200; round++)
        {
            for (; _listener.Receiver(Lane.Bulk).TryPeek(out _); written--)
                _listener.Receiver(Lane.Bulk).Consume();
            Exchange();
        }

        Assert.Equal(0, written);
    }

    [Fact]
    public void Only_the_newest_packet_moves_the_session()
    {
        _dialer.Sender(Lane.Bulk).Write(new byte[2000]);
        List<byte[]> datagrams = Poll(_dialer);
        var moved = new PeerAddress(2, 2, IsV6: false);

        Deliver(_listener, [datagrams[1]], moved);
        Deliver(_listener, datagrams);

        Assert.Equal(moved, _listener.Peer);
    }

    private void Exchange()
    {
        Deliver(_listener, Poll(_dialer));
        _now += TimeSpan.FromMilliseconds(1);
        Deliver(_dialer, Poll(_listener));
    }

    private List<byte[]> Poll(Session session)
    {
        session.HandleTimeout(_now);
        List<byte[]> datagrams = [];
        for (byte[] buffer = new byte[1472]; session.PollTransmit(_now, buffer, out int written);)
            datagrams.Add(buffer[..written]);
        return datagrams;
    }

    private void Deliver(Session session, IEnumerable<byte[]> datagrams, PeerAddress? from = null)
    {
        foreach (byte[] datagram in datagrams)
        {
            Assert.True(PacketHeader.TryRead(datagram, out PacketHeader header));
            Assert.True(session.HandleDatagram(_now, from ?? Here, header, datagram));
        }
    }
}
