using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>Counts of datagrams. Bad ones are counted, never thrown.</summary>
internal sealed class TrafficCounters
{
    public long Received { get; set; }

    public long Sent { get; set; }

    /// <summary>Of those received: corrupt, malformed, of another version, or over a limit.</summary>
    public long Dropped { get; set; }

    /// <summary>Of those dropped: initials that drew a refusal, for their key or their version.</summary>
    public long Rejected { get; set; }

    public (PeerAddress From, RejectReason Reason) LastRejected { get; set; }

    /// <summary>How many sessions a listener has now.</summary>
    public int Sessions { get; set; }
}
