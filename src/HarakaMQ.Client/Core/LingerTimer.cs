using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Client.Core;

/// <summary>Decides when a stream's saved commands leave: soon enough not to be missed, late enough to share datagrams.</summary>
/// <param name="stream">The stream.</param>
/// <param name="linger">How long a command may wait for company.</param>
/// <param name="loneLeavesAtOnce">Whether a command skips the wait when nothing before it is unconfirmed.</param>
internal sealed class LingerTimer(OutboxStream stream, TimeSpan linger, bool loneLeavesAtOnce)
{
    private long _dueThrough = stream.Inherited;

    public Instant Deadline { get; private set; } = Instant.Never;

    /// <summary>Whether a command was saved that no timer and no earlier decision covers yet.</summary>
    public bool HasUnplanned => Deadline == Instant.Never && _dueThrough < stream.Saved;

    /// <summary>Lets all that is saved leave without waiting for more.</summary>
    public void Release() => (_dueThrough, Deadline) = (stream.Saved, Instant.Never);

    /// <param name="now">The time.</param>
    /// <param name="lane">Where to write, or null while there is no session.</param>
    /// <param name="limit">The count of saved commands beyond which none may leave yet.</param>
    public void Send(Instant now, LaneSender? lane, long limit)
    {
        if (now >= Deadline || (loneLeavesAtOnce && stream.Confirmed == stream.Sent))
            Release();
        else if (HasUnplanned)
            Deadline = now + linger;

        while (lane is { HasRoom: true } && stream.Sent < _dueThrough && stream.TrySend(lane, limit))
        {
            if (stream.Sent == stream.Saved)
                Release();
        }
    }
}
