using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// Decides when a dialer reports refusals. One could be forged, or come from the only broker that lacks a new secret, so they count
/// only once they have gone on for a while and every address has had its turn to respond.
/// </summary>
internal sealed class RefusalTracker
{
    private static readonly TimeSpan MinWait = TimeSpan.FromSeconds(1);
    private static readonly TimeSpan MaxWait = TimeSpan.FromSeconds(2);

    private Instant _since = Instant.Never;
    private int _count;

    public RejectReason Reported { get; private set; }

    public void Add(Instant now, RejectReason reason, int addresses)
    {
        _since = Instant.Min(_since, now);
        _count++;
        TimeSpan wait = _count > addresses ? MinWait : MaxWait;
        if (_count > 1 && now - _since >= wait)
            Reported = reason;
    }

    public void Clear()
    {
        _since = Instant.Never;
        _count = 0;
        Reported = RejectReason.None;
    }
}
