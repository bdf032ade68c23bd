using System.Runtime.CompilerServices;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

internal enum PacketState : byte
{
    InFlight,
    Acked,

    /// <summary>Later packets arrived and this one did not.</summary>
    Lost,

    /// <summary>Nothing came back at all, and a probe took its place.</summary>
    TimedOut,
}

/// <summary>The bytes of each lane that a packet carried.</summary>
[InlineArray(Lanes.Count)]
internal struct Chunks
{
    private Interval _first;
}

/// <summary>A packet that asked for an ack.</summary>
internal struct SentPacket
{
    public long Number;
    public Instant SentAt;
    public int Bytes;
    public PacketState State;
    public bool IsMtuProbe;
    public Chunks Chunks;
}
