namespace HarakaMQ.Benchmarks;

internal static class Report
{
    public static void Begin() =>
        Console.WriteLine("| Broker | Median msg/s | Slowest round | Fastest round |\n| --- | ---: | ---: | ---: |");

    public static void Print(string name, Rates rates) =>
        Console.WriteLine($"| {name} | {rates.Median:N0} | {rates.Slowest:N0} | {rates.Fastest:N0} |");

    public static bool Check(string figure, string target, bool met)
    {
        Console.WriteLine($"{(met ? "Met" : "MISSED")}: {figure} (target: {target}).");
        return met;
    }
}
