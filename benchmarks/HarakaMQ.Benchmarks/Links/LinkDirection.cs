using System.Buffers;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>IP packets and their bytes, as they were offered to a link.</summary>
internal readonly record struct Traffic(long Packets, long Bytes)
{
    public static Traffic operator +(Traffic left, Traffic right) => new(left.Packets + right.Packets, left.Bytes + right.Bytes);

    public static Traffic operator -(Traffic left, Traffic right) => new(left.Packets - right.Packets, left.Bytes - right.Bytes);
}

/// <summary>One direction of a link: a tail-drop queue, a rate, then loss and delay. Used under its link's lock.</summary>
internal sealed class LinkDirection(int seed)
{
    private const double JitterPeriodSeconds = 0.37;
    private const double StayingChance = 0.8;

    private readonly PriorityQueue<(byte[] Packet, int Length), (double Due, long Number)> _inFlight = new();
    private readonly Random _random = new(seed);
    private double _busyUntil;
    private double _busySeconds;
    private bool _isDelayLong;

    public Traffic Offered { get; private set; }

    /// <summary>Null while it loses nothing.</summary>
    public FadeSchedule? Fades { get; set; }

    public double NextDue => _inFlight.TryPeek(out _, out var first) ? first.Due : double.MaxValue;

    /// <summary>The time spent sending so far, not counting packets that still wait in the queue.</summary>
    public double BusySeconds => _busySeconds - Math.Max(0, _busyUntil - Clock.Now);

    public void Offer(double now, ReadOnlySpan<byte> packet, Profile profile)
    {
        Offered += new Traffic(1, packet.Length);
        double leaves = now;
        if (profile.MegabitsPerSecond > 0)
        {
            if (_busyUntil - now > Profile.BufferMs / 1000)
                return;

            double sending = packet.Length * 8 / (profile.MegabitsPerSecond * 1e6);
            _busyUntil = leaves = Math.Max(now, _busyUntil) + sending;
            _busySeconds += sending;
        }

        if (Fades?.LossAt(leaves, profile) is > 0 and var loss && _random.NextDouble() < loss)
            return;

        _isDelayLong = profile.LongDelayMs is not null && _isDelayLong == (_random.NextDouble() < StayingChance);

        // Jitter drawn for each packet would hold every packet back to the slowest before it, and so raise the mean.
        double delayMs = (_isDelayLong ? profile.LongDelayMs!.Value : profile.DelayMs)
            + (profile.JitterMs * Math.Sin(2 * Math.PI * leaves / JitterPeriodSeconds));
        byte[] copy = ArrayPool<byte>.Shared.Rent(packet.Length);
        packet.CopyTo(copy);
        _inFlight.Enqueue((copy, packet.Length), (leaves + (delayMs / 1000), Offered.Packets));
    }

    public void DeliverDue(TunDevice device)
    {
        for (double now = Clock.Now; NextDue <= now;)
        {
            (byte[] packet, int length) = _inFlight.Dequeue();
            device.Write(packet.AsSpan(0, length));
            ArrayPool<byte>.Shared.Return(packet);
        }
    }
}
