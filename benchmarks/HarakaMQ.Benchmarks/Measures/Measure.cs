using HarakaMQ.Benchmarks.Brokers;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>One figure of a measure: its key in the results, its heading and its number format.</summary>
internal sealed record Column(string Key, string Title, string Format = "N0");

/// <summary>A value for each of a measure's columns.</summary>
internal sealed record Measurement(double[] Values, string? Note = null, double[]? Samples = null);

/// <summary>One experiment. It has stalled if it takes much more than <paramref name="Seconds"/>.</summary>
internal sealed record Measure(
    string Section, Role Roles, double Seconds, Func<MeasureContext, Task<Measurement>> RunAsync, params Column[] Columns)
{
    /// <summary>Whether it runs on the fresh broker, before the warm-up.</summary>
    public bool IsCold { get; init; }

    /// <summary>If set, only these of the contenders with its roles take part.</summary>
    public string[]? Only { get; init; }

    public bool IsFor(Contender contender) => Roles.HasFlag(contender.Role) && Only?.Contains(contender.Name) != false;
}
