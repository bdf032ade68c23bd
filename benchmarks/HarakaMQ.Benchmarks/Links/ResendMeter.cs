using System.Net.Sockets;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>Reads one unencrypted HarakaMQ session off the wire, and counts the bytes of its lanes that it has seen before.</summary>
internal sealed class ResendMeter
{
    private const int IpAndUdpBytes = 28;

    private readonly long[] _furthest = new long[16];

    public long SentBytes { get; private set; }

    public long ResentBytes { get; private set; }

    public void Watch(ReadOnlySpan<byte> packet)
    {
        ReadOnlySpan<byte> datagram = packet[IpAndUdpBytes..];
        if (packet[9] != (byte)ProtocolType.Udp || !PacketHeader.TryRead(datagram, out var header) || header.Kind != PacketKind.Data)
            return;

        var reader = new WireReader(datagram[(header.Length + sizeof(AckPolicy))..^PacketHeader.TrailerBytes]);
        while (Frame.TryRead(ref reader, out Frame frame))
        {
            if (frame.Type != FrameType.Chunk)
                continue;

            SentBytes += frame.Bytes.Length;
            ResentBytes += Math.Clamp(_furthest[frame.Lane] - frame.Number, 0, frame.Bytes.Length);
            _furthest[frame.Lane] = Math.Max(_furthest[frame.Lane], frame.Number + frame.Bytes.Length);
        }
    }
}
