namespace HarakaMQ.Soak;

/// <summary>One thing measured, with its unit in its name.</summary>
internal sealed record Figure(string Name, double Value, double? Limit = null)
{
    public bool IsOverLimit => Value >= Limit;

    public static double MiB(long bytes) => bytes / (1024.0 * 1024);
}
