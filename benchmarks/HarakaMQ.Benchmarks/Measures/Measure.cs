using HarakaMQ.Benchmarks.Brokers;

namespace HarakaMQ.Benchmarks.Measures;

internal sealed record Column(string Key, string Title, string Format = "N0");

/// <summary>A value for each of a measure's columns.</summary>
internal sealed record Reading(double[] Values, string? Note = null, double[]? Samples = null);

/// <summary>One experiment. It has stalled if it takes much more than <paramref name="Seconds"/>.</summary>
internal sealed record Measure(string Section, Role Roles, double Seconds, Func<Bench, Task<Reading>> RunAsync, params Column[] Columns)
{
    /// <summary>Whether it wants the broker as it started, before the warm-up.</summary>
    public bool IsCold { get; init; }
}
