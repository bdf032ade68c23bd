namespace HarakaMQ.UdpTransport.Arq;

/// <summary>Both halves of each of a session's lanes, indexed by <see cref="Lane"/>. Its checks run for every packet.</summary>
internal sealed class LaneSet
{
    public LaneSender[] Senders { get; } = [new(), new(), new()];

    public LaneReceiver[] Receivers { get; } = [new(), new(), new()];

    public bool HasSendable => HasPrioritySendable || Senders[(int)Lane.Bulk].HasSendable;

    /// <summary>Whether a lane that goes before the bulk lane has data to send.</summary>
    public bool HasPrioritySendable => Senders[(int)Lane.Urgent].HasSendable || Senders[(int)Lane.Control].HasSendable;

    public bool IsOutOfCredit => Senders[0].IsOutOfCredit || Senders[1].IsOutOfCredit || Senders[2].IsOutOfCredit;

    public bool IsCreditDue => Receivers[0].IsCreditDue || Receivers[1].IsCreditDue || Receivers[2].IsCreditDue;

    public bool IsBroken => Receivers[0].IsBroken || Receivers[1].IsBroken || Receivers[2].IsBroken;
}
