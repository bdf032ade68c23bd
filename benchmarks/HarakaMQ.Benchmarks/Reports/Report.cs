using System.Runtime.InteropServices;
using System.Text.Json;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Reports;

/// <summary>Prints each result as it comes, and at the end writes the tables, the raw figures and the charts.</summary>
internal sealed class Report(string outputFolder, string[] sections, double scale)
{
    private static readonly JsonSerializerOptions Json = new(JsonSerializerDefaults.Web);

    private readonly Figures _figures = new();
    private readonly double _start = Clock.Now;
    private readonly string _folder = Path.GetFullPath(outputFolder);

    private readonly string _machine =
        $"{Environment.ProcessorCount} cores, {RuntimeInformation.OSArchitecture}, {RuntimeInformation.FrameworkDescription}, "
        + $"TCP with {File.ReadAllText("/proc/sys/net/ipv4/tcp_congestion_control").Trim()}, "
        + $"load average {File.ReadAllText("/proc/loadavg").Split(' ')[0]} at the start";

    public void Add(Result result)
    {
        _figures.Results.Add(result);
        IEnumerable<string> cells = result.Values.Where(it => it.Value is not null)
            .Select(it => $"{it.Key.Split('.')[1]} {Figures.Show(it.Key, it.Value)}");
        string remark = result.Fault is not null ? $"  FAULT: {result.Fault}" : result.Note is not null ? $"  ({result.Note})" : "";
        Console.WriteLine($"{Clock.Now - _start,4:F0} s  {result.Row,-16} {result.Section,-11}  {string.Join("  ", cells)}{remark}");
    }

    /// <summary>False if a target is short, or anything went wrong with HarakaMQ.</summary>
    public bool Finish()
    {
        string[][] verdicts = Targets.Judge(_figures);
        string[] targets =
        [
            "\n## Targets\n", Tables.Line(["Measure", "Target", "Measured", "Verdict"]), Tables.Line(["---", "---", "---", "---"]),
            .. verdicts.Select(Tables.Line), .. Caveats().Select(caveat => $"\n{caveat}"),
        ];
        IEnumerable<string> versions = _figures.Results.Where(result => result.Version is not null)
            .Select(result => $"{Figures.TitleOfRow(result.Row).Split(',', ' ')[0]} {result.Version}").Distinct();
        File.WriteAllLines(
            Path.Combine(_folder, "results.md"),
            ["# Benchmark results\n", $"{_machine}. {string.Join(", ", versions)}.", .. targets, .. Tables.Write(_figures)]);
        File.WriteAllText(
            Path.Combine(_folder, "results.json"),
            JsonSerializer.Serialize(new { Machine = _machine, Scale = scale, Targets = verdicts, _figures.Results }, Json));
        foreach (Chart chart in Chart.All)
        {
            // A chart from an earlier run would be mistaken for this run's.
            File.Delete(Path.Combine(_folder, chart.File));
            if (chart.Draw(_figures) is { } picture)
                File.WriteAllText(Path.Combine(_folder, chart.File), picture);
        }

        Console.WriteLine($"{string.Join('\n', targets)}\n\nTables, raw figures and charts are in {_folder}");
        return !verdicts.Any(verdict => verdict[^1].StartsWith(Targets.Short, StringComparison.Ordinal))
            && !_figures.Results.Any(result => result.Fault is not null && Contender.All.Any(it => it.IsOurs && it.Name == result.Row));
    }

    private IEnumerable<string> Caveats()
    {
        if (scale != 1)
            yield return $"Times and counts were {scale} times the usual.";
        if (sections.Contains(Profile.Cellular.Name))
            yield return "The cellular link's delay swings smoothly, so packets keep their order.";
        if (sections.Contains(Profile.Bottleneck.Name))
            yield return $"The bottleneck has a one-way delay of {Profile.Bottleneck.DelayMs} ms and {Profile.BufferMs} ms of buffer.";
    }
}
