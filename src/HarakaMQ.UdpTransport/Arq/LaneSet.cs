namespace HarakaMQ.UdpTransport.Arq;

/// <summary>Both halves of each of a session's lanes, indexed by <see cref="Lane"/>.</summary>
internal sealed class LaneSet
{
    public LaneSender[] Senders { get; } = [new(), new(), new()];

    public LaneReceiver[] Receivers { get; } = [new(), new(), new()];

    public bool HasSendable => HasPrioritySendable || Senders[(int)Lane.Bulk].HasSendable;

    /// <summary>Whether a lane that goes before the bulk lane has data to send.</summary>
    public bool HasPrioritySendable => Senders[(int)Lane.Urgent].HasSendable || Senders[(int)Lane.Control].HasSendable;

    public bool IsOutOfCredit => Array.Exists(Senders, lane => lane.IsOutOfCredit);

    public bool IsCreditDue => Array.Exists(Receivers, lane => lane.IsCreditDue);

    public bool IsBroken => Array.Exists(Receivers, lane => lane.IsBroken);
}
