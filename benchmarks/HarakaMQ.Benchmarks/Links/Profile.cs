namespace HarakaMQ.Benchmarks.Links;

/// <summary>Good and bad periods in turn, of these mean lengths. They go by time, so backing off can outlast a bad one.</summary>
internal sealed record Fades(double GoodMs, double BadMs);

/// <summary>A kind of link. Each setting holds in both directions, and a rate of zero is no limit.</summary>
internal sealed record Profile(string Name, double MegabitsPerSecond = 0, double DelayMs = 0, double Loss = 0)
{
    public const double BufferMs = 100;

    public static readonly Profile Clean = new("clean");
    public static readonly Profile RandomLoss = new("loss", DelayMs: 5, Loss: 0.1);
    public static readonly Profile Ethernet = new("ethernet", 100, 0.3);
    public static readonly Profile Bottleneck = new("bottleneck", 10, 10);
    public static readonly Profile Far = new("far", 200, 50);
    public static readonly Profile Cellular = new("cellular", 1, 60, 0.02) { JitterMs = 20 };

    // A burst on Wi-Fi lasts as long as five full packets.
    public static readonly Profile[] Radios =
    [
        new("wifi-5", 54, 1.5, 1) { Fades = new(GoodMs: 20.9, BadMs: 1.1) },
        new("wifi-10", 54, 1.5, 1) { Fades = new(GoodMs: 9.9, BadMs: 1.1) },
        new("fading", 2, 1, 0.5) { Fades = new(GoodMs: 600, BadMs: 60) },
        Cellular,
    ];

    public static readonly Profile[] Hostile =
        [new("hostile-10", 0, 10, 0.1) { LongDelayMs = 100 }, new("hostile-50", 0, 10, 0.5) { LongDelayMs = 100 }];

    /// <summary>Those over which every broker's rate and latency are measured.</summary>
    public static readonly Profile[] Compared = [Ethernet, RandomLoss, .. Radios, .. Hostile];

    public double JitterMs { get; init; }

    /// <summary>If set, <see cref="Loss"/> holds only in the bad periods.</summary>
    public Fades? Fades { get; init; }

    /// <summary>If set, a packet takes this or the usual delay: the same as the one before it, four times in five.</summary>
    public double? LongDelayMs { get; init; }

    public double MeanLoss => Fades is null ? Loss : Loss * Fades.BadMs / (Fades.GoodMs + Fades.BadMs);

    /// <summary>Whether it carries so little that several samples can run side by side, without competing for the processor.</summary>
    public bool IsSlow => MegabitsPerSecond is > 0 and <= 2 || Loss >= 0.5 && Fades is null;
}
