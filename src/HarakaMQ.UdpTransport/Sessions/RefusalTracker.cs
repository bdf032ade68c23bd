using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>
/// Decides when refusals are worth reporting. One could be forged, or come from the only broker that lacks a new secret, so they
/// count only once every address has had its turn to answer.
/// </summary>
internal sealed class RejectReasons
{
    private static readonly TimeSpan SessionStatus = TimeSpan.FromSeconds(1);

    private Instant _since = Instant.Never;

    /// <summary>How many have come since the last answer.</summary>
    public int Count { get; private set; }

    public RejectReason Reported { get; private set; }

    public void Add(Instant now, RejectReason why, int addresses)
    {
        _since = Instant.Min(_since, now);
        if (++Count > 1 && (now - _since >= 2 * SessionStatus || (now - _since >= SessionStatus && Count > addresses)))
            Reported = why;
    }

    public void Clear() => (_since, Count, Reported) = (Instant.Never, 0, RejectReason.None);
}
