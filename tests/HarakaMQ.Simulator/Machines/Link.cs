using HarakaMQ.Primitives;

namespace HarakaMQ.Simulator.Machines;

/// <summary>The path between one client and the broker. Each setting holds in both directions.</summary>
internal sealed class Link
{
    public TimeSpan Delay { get; set; } = TimeSpan.FromMilliseconds(1);

    /// <summary>Up to this much more delay, for each datagram by itself.</summary>
    public TimeSpan Jitter { get; set; }

    public double Loss { get; set; }

    /// <summary>The chance that a drop follows a drop, if greater than <see cref="Loss"/>.</summary>
    public double BurstLoss { get; set; }

    public double Repeats { get; set; }

    public double Corruption { get; set; }

    public int MaxDatagramBytes { get; set; } = 1472;

    /// <summary>Zero for no limit.</summary>
    public double BitsPerSecond { get; set; }

    /// <summary>How long a queue may build at the bottleneck before it drops.</summary>
    public TimeSpan Buffer { get; set; } = TimeSpan.FromMilliseconds(100);

    public bool IsDown { get; set; }

    public Direction Up { get; } = new();

    public Direction Down { get; } = new();

    public long Datagrams => Up.Datagrams + Down.Datagrams;

    public void Heal() => (Loss, BurstLoss, Repeats, Corruption, IsDown) = (0, 0, 0, 0, false);

    public void Carry(Direction direction, Clock clock, SeededRandom random, byte[] datagram, Action<byte[]> deliver)
    {
        direction.Datagrams++;
        direction.Bytes += datagram.Length;
        direction.LastWasDropped = random.Chance(direction.LastWasDropped ? Math.Max(Loss, BurstLoss) : Loss);
        if (IsDown || direction.LastWasDropped || datagram.Length > MaxDatagramBytes)
            return;

        direction.LargestCarried = Math.Max(direction.LargestCarried, datagram.Length);
        Instant leaves = Instant.Max(clock.Now, direction.BusyUntil);
        if (BitsPerSecond > 0)
        {
            if (leaves - clock.Now > Buffer)
                return;

            // With the 28 bytes of the IP and UDP headers.
            direction.BusyUntil = leaves += TimeSpan.FromSeconds((datagram.Length + 28) * 8 / BitsPerSecond);
        }

        if (random.Chance(Repeats))
            clock.At(leaves + Delay + random.Milliseconds(0.1, 120_000), () => deliver(datagram));
        byte[] arriving = random.Chance(Corruption) ? Corrupt(datagram, random) : datagram;
        clock.At(leaves + Delay + random.Between(TimeSpan.Zero, Jitter), () => deliver(arriving));
    }

    private static byte[] Corrupt(byte[] datagram, SeededRandom random)
    {
        if (random.Chance(0.2))
            return datagram[..random.Next(datagram.Length)];

        byte[] flipped = [.. datagram];
        flipped[random.Next(flipped.Length)] ^= (byte)(1 << random.Next(8));
        return flipped;
    }

    public sealed class Direction
    {
        public long Datagrams { get; set; }

        public long Bytes { get; set; }

        public int LargestCarried { get; set; }

        public bool LastWasDropped { get; set; }

        public Instant BusyUntil { get; set; }
    }
}
