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

    private readonly Queue<(double Due, byte[] Packet, int Length)> _inFlight = new();
    private readonly Random _lossRandom = new(seed);
    private double _busyUntil;
    private double _busySeconds;
    private bool _lastWasDropped;

    public Traffic Offered { get; private set; }

    public double NextDue => _inFlight.TryPeek(out var first) ? first.Due : double.MaxValue;

    /// <summary>The time spent sending so far, not counting packets that still wait in the queue.</summary>
    public double BusySeconds => _busySeconds - Math.Max(0, _busyUntil - Clock.Now);

    public void Offer(double now, ReadOnlySpan<byte> packet, Profile profile, double loss)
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

        // With bursty loss, lower the chance of a first drop so that the mean loss stays as set.
        if (loss > 0 && profile.DropAfterDrop is { } again)
            loss = _lastWasDropped ? again : loss * (1 - again) / (1 - loss);
        _lastWasDropped = loss > 0 && _lossRandom.NextDouble() < loss;
        if (_lastWasDropped)
            return;

        // Jitter drawn for each packet would hold every packet back to the slowest before it, and so raise the mean.
        double delayMs = profile.DelayMs + (profile.JitterMs * Math.Sin(2 * Math.PI * leaves / JitterPeriodSeconds));
        byte[] copy = ArrayPool<byte>.Shared.Rent(packet.Length);
        packet.CopyTo(copy);
        _inFlight.Enqueue((leaves + (delayMs / 1000), copy, packet.Length));
    }

    public void DeliverDue(TunDevice device)
    {
        for (double now = Clock.Now; NextDue <= now;)
        {
            (_, byte[] packet, int length) = _inFlight.Dequeue();
            device.Write(packet.AsSpan(0, length));
            ArrayPool<byte>.Shared.Return(packet);
        }
    }
}
