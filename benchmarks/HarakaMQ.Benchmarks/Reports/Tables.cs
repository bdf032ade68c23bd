using HarakaMQ.Benchmarks.Measures;

namespace HarakaMQ.Benchmarks.Reports;

/// <summary>A Markdown table for each section that has results.</summary>
internal static class Tables
{
    public static string Line(IEnumerable<string> cells) => $"| {string.Join(" | ", cells)} |";

    public static IEnumerable<string> Write(Figures figures)
    {
        foreach ((string section, string title) in Catalogue.Sections)
        {
            List<Result> results = figures.Results.FindAll(result => result.Section == section);
            if (results.Count == 0)
                continue;

            string[] keys = [.. results.SelectMany(result => result.Values.Keys).Distinct()];
            List<Result> remarked = results.FindAll(result => (result.Fault ?? result.Note) is not null);
            yield return $"\n## {title}\n";
            yield return Line(["", .. keys.Select(Figures.TitleOfColumn)]);
            yield return Line(["---", .. keys.Select(_ => "---:")]);
            foreach (string row in results.Select(result => result.Row).Distinct())
                yield return Line([Figures.TitleOfRow(row), .. keys.Select(key => Cell(figures.Find(row, key), key, remarked))]);
            foreach ((int index, Result result) in remarked.Index())
                yield return $"{(index == 0 ? "\n" : "")}{index + 1}. {Figures.TitleOfRow(result.Row)}: {result.Fault ?? result.Note}";
        }
    }

    private static string Cell(Result? result, string key, List<Result> remarked) => result is null
        ? ""
        : Figures.Show(key, result.Values[key]) + (remarked.IndexOf(result) is >= 0 and var index ? $" ({index + 1})" : "");
}
