namespace HarakaMQ.Benchmarks.Links;

/// <summary>A kind of link. Each setting holds in both directions, and a rate of zero is no limit.</summary>
internal sealed record Profile(string Name, double MegabitsPerSecond = 0, double DelayMs = 0, double Loss = 0)
{
    public const double BufferMs = 100;
    public const double GoodMs = 600;
    public const double FadeMs = 60;

    public static readonly Profile Clean = new("clean");
    public static readonly Profile RandomLoss = new("loss", Loss: 0.1);
    public static readonly Profile Bottleneck = new("bottleneck", 10, 10);

    public static readonly Profile[] Radios =
    [
        new("wifi-5", 54, 1.5, 0.05) { DropAfterDrop = 0.8 },
        new("wifi-10", 54, 1.5, 0.1) { DropAfterDrop = 0.8 },
        new("fading", 2, 1, 0.5) { Fades = true },
        new("cellular", 1, 60, 0.02) { JitterMs = 20 },
    ];

    public double JitterMs { get; init; }

    /// <summary>The chance that a drop follows a drop, if losses come in bursts.</summary>
    public double? DropAfterDrop { get; init; }

    /// <summary>Whether <see cref="Loss"/> holds only during fades.</summary>
    public bool Fades { get; init; }

    public double MeanLoss => Fades ? Loss * FadeMs / (GoodMs + FadeMs) : Loss;
}
