using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Client.Core;

/// <summary>Delays a stream's saved commands briefly, as Kafka's <c>linger.ms</c> does, so that several share a datagram.</summary>
/// <param name="stream">The stream.</param>
/// <param name="linger">How long a command may wait for more to join it.</param>
/// <param name="sendsAtOnceWhenIdle">Whether a command skips the wait when nothing before it is unconfirmed.</param>
internal sealed class LingerTimer(OutboxStream stream, TimeSpan linger, bool sendsAtOnceWhenIdle)
{
    private long _dueThrough = stream.Inherited;
    private Instant _slot = Instant.LongAgo;

    /// <summary>Null if it need not take turns with other connections.</summary>
    public SendSlots? Slots { get; set; }

    public Instant Deadline { get; private set; } = Instant.Never;

    /// <summary>Whether a command was saved that is neither due nor covered by the timer.</summary>
    public bool HasUnscheduled => Deadline == Instant.Never && _dueThrough < stream.Saved;

    /// <summary>Lets all saved commands be sent without waiting for more.</summary>
    public void Release()
    {
        _dueThrough = stream.Saved;
        Deadline = Instant.Never;
    }

    /// <param name="now">The time.</param>
    /// <param name="lane">Where to write, or null while there is no session.</param>
    /// <param name="limit">The count of saved commands beyond which none may be sent yet.</param>
    public void Send(Instant now, LaneSender? lane, long limit)
    {
        bool isIdle = sendsAtOnceWhenIdle && stream.Confirmed == stream.Sent;
        if (HasUnscheduled)
        {
            _slot = lane is null ? now : Slots?.Take(now) ?? now;
            Deadline = Instant.Max(_slot, now + linger);
        }

        if (now >= Deadline || (isIdle && now >= _slot))
            Release();

        while (lane is { HasGrowingRoom: true } && stream.Sent < _dueThrough && stream.TrySend(lane, limit))
        {
            if (stream.Sent == stream.Saved)
                Release();
        }
    }
}
