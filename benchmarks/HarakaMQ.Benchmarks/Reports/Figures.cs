using System.Globalization;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Measures;

namespace HarakaMQ.Benchmarks.Reports;

/// <summary>The results of a run so far.</summary>
internal sealed class Figures
{
    private static readonly Dictionary<string, Column> Columns = Catalogue.Measures.SelectMany(measure => measure.Columns)
        .Concat(ProfileCheck.Columns).DistinctBy(column => column.Key).ToDictionary(column => column.Key);

    public List<Result> Results { get; } = [];

    public double? this[string row, string key] => Find(row, key)?.Values[key];

    public static string TitleOfRow(string row) => Array.Find(Contender.All, contender => contender.Name == row)?.Title ?? row;

    public static string TitleOfColumn(string key) => Columns[key].Title;

    public static string Show(string key, double? value) =>
        value?.ToString(Columns[key].Format, CultureInfo.InvariantCulture).Replace(" %", "%", StringComparison.Ordinal) ?? "failed";

    public Result? Find(string row, string key) => Results.Find(result => result.Row == row && result.Values.ContainsKey(key));
}
