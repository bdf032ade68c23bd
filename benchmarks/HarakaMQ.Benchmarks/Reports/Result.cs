using HarakaMQ.Benchmarks.Measures;

namespace HarakaMQ.Benchmarks.Reports;

/// <summary>What one measure gave for one contender or link, by column key. A fault is a failure, or a message that went wrong.</summary>
internal sealed record Result(string Row, string Section, Dictionary<string, double?> Values)
{
    public string? Version { get; init; }

    public double Seconds { get; init; }

    public string? Note { get; init; }

    public string? Fault { get; init; }

    public double[]? Samples { get; init; }

    public static Result Of(string row, string section, Column[] columns, Measurement measurement) =>
        new(row, section, columns.Zip(measurement.Values).ToDictionary(it => it.First.Key, it => IfFinite(it.Second)))
        {
            Note = measurement.Note,
            Samples = measurement.Samples?.Select(sample => Math.Round(sample, 3)).ToArray(),
        };

    public static Result Failed(string row, Measure measure, string fault) =>
        new(row, measure.Section, measure.Columns.ToDictionary(column => column.Key, _ => (double?)null)) { Fault = fault };

    private static double? IfFinite(double value) => double.IsFinite(value) ? value : null;
}
