using System.Runtime.CompilerServices;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

internal enum PacketState : byte
{
    InFlight,
    Acked,

    /// <summary>Later packets were acknowledged and this one was not.</summary>
    Lost,

    /// <summary>The probe timeout expired, and a probe resent its data.</summary>
    TimedOut,
}

/// <summary>The bytes of each lane that a packet carried.</summary>
[InlineArray(Lanes.Count)]
internal struct Chunks
{
    private Interval _first;
}

/// <summary>An ack-eliciting packet.</summary>
internal struct SentPacket
{
    public long Number;
    public Instant SentAt;
    public int Bytes;
    public PacketState State;
    public bool IsMtuProbe;
    public Chunks Chunks;
}
