using BenchmarkDotNet.Attributes;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Microbenchmarks;

/// <summary>One lane message from end to end and its ack back, through two sessions in memory on virtual time.</summary>
public class SessionBenchmarks
{
    private static readonly PeerAddress Here = new(1, 1, IsV6: false);

    private readonly Session _dialer = new(default, new PacketHeader(PacketKind.Initial, 1, 0), Here);
    private readonly Session _listener = new(default, new PacketHeader(PacketKind.HandshakeResponse, 1, 2), Here);
    private readonly byte[] _datagram = new byte[PacketHeader.MaxDatagramBytes];
    private readonly byte[] _message = new byte[32 * 1024];
    private Instant _now;

    /// <summary>A lone message and a full bundle.</summary>
    [Params(64, 32 * 1024)]
    public int Bytes { get; set; }

    [Benchmark]
    public int SendAndReceive()
    {
        _dialer.Sender(Lane.Bulk).Write(_message.AsSpan(0, Bytes));
        while (!_dialer.Sender(Lane.Bulk).IsDrained)
        {
            Carry(_dialer, _listener);
            Carry(_listener, _dialer);
        }

        if (!_listener.Receiver(Lane.Bulk).TryPeek(out ReadOnlySpan<byte> message))
            throw new InvalidDataException();
        _listener.Receiver(Lane.Bulk).Consume();
        return message.Length;
    }

    private void Carry(Session from, Session to)
    {
        _now += TimeSpan.FromMilliseconds(0.1);
        while (from.PollTransmit(_now, _datagram, out int written))
        {
            ReadOnlySpan<byte> datagram = _datagram.AsSpan(0, written);
            if (!PacketHeader.TryRead(datagram, out PacketHeader header) || !to.HandleDatagram(_now, Here, header, datagram))
                throw new InvalidDataException();
        }
    }
}
