using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>Reads one session's deliveries into the consumers' buffers.</summary>
internal sealed class DeliveryLanes(Session session, Consumers consumers, PackBuffer pack)
{
    private static readonly TimeSpan Tolerance = TimeSpan.FromMilliseconds(10);

    private Instant _askedAt = Instant.Never;
    private bool _hasBeenAnswered;

    /// <summary>Whether a message waits for a round trip that shows the broker's clock.</summary>
    public bool AwaitsClock => _askedAt != Instant.Never;

    private OriginReader BulkOrigins => field ??= new OriginReader();

    private OriginReader ControlOrigins => field ??= new OriginReader();

    /// <summary>Returns how many tentative messages the broker says were missed, and how many at-most-once ones found no room.</summary>
    public (long Missed, long Dropped) Read(Instant now)
    {
        _hasBeenAnswered = session.PeerClock.CheckedAt >= _askedAt;
        _askedAt = _hasBeenAnswered ? Instant.Never : _askedAt;
        for (LaneReceiver lane = session.Receiver(Lane.Bulk); lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (!DeliveryHeader.TryRead(pack, bytes, out DeliveryHeader header, out var origins, out ReadOnlySpan<byte> bundle))
                continue;
            if (WhenStale(now, header.ExpiresAt, header.ExpiresAt != 0 && DeadlineIn(bundle) != 0) is not { } staleAt)
                break;
            consumers.HandleDelivery(header, BulkOrigins.Read(origins), bundle, staleAt);
        }

        (long missed, long dropped) = (0, 0);
        LaneReceiver control = session.Receiver(Lane.Control);
        for (; control.TryPeek(out ReadOnlySpan<byte> bytes) && consumers.Tentative.TryGoOn(); control.Consume())
        {
            if (!TentativeHeader.TryRead(pack, bytes, out TentativeHeader header, out var from, out ReadOnlySpan<byte> bundle))
                continue;

            long deadline = DeadlineIn(bundle);
            if (WhenStale(now, deadline, isDeadline: true) is not { } staleAt)
                break;

            missed += header.Missed;
            Stretch[] origins = ControlOrigins.Read(from);
            if (BundleReader.CountCommands(bundle) is not (> 0 and var count))
                continue;

            if (header.Watch >= 0)
                consumers.Tentative.Deliver(header, origins, bundle, count, staleAt);
            else if (!consumers.TryAddAtMostOnce(-header.Watch, origins, bundle, staleAt))
                dropped += count;
        }

        return (missed, dropped);
    }

    // An expiry may be noticed late by the way here. A deadline must not be, so it is null until the broker's clock is bounded closely.
    private Instant? WhenStale(Instant now, long logTime, bool isDeadline)
    {
        if (logTime == 0)
            return Instant.Never;

        (long least, long most) = (session.PeerClock.LeastOffset(now), session.PeerClock.MostOffset(now));
        bool isLoose = most - least > ((2 * session.RoundTrip) + Tolerance).TotalMicroseconds;
        if (isDeadline && isLoose && !AwaitsClock && !_hasBeenAnswered)
        {
            _askedAt = now;
            session.Ping();
        }

        return isDeadline && AwaitsClock
            ? null
            : new Instant(Math.Clamp(logTime - (isDeadline ? most : least), 0, Instant.Never.Microseconds) * TimeSpan.TicksPerMicrosecond);
    }

    private long DeadlineIn(ReadOnlySpan<byte> bundle)
    {
        var reader = new BundleReader(bundle);
        return reader.NextSeries() && EnvelopeView.TryRead(pack, reader.Head, out EnvelopeView envelope) ? envelope.Deadline : 0;
    }
}
