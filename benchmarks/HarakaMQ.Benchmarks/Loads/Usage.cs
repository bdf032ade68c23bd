using System.Globalization;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>What processes have used so far, and the memory that they hold now.</summary>
internal readonly record struct Usage(double CpuSeconds, double WrittenMiB, double ResidentMiB)
{
    private const double TicksPerSecond = 100;

    public static Usage OfClients => Of("/proc/self");

    /// <summary>Every other process in the worker's namespace is a broker's.</summary>
    public static Usage OfBrokers => Directory.GetDirectories("/proc")
        .Where(folder => int.TryParse(Path.GetFileName(folder), out int id) && id != Environment.ProcessId).Select(Of)
        .Aggregate(default(Usage), (sum, it) =>
            new(sum.CpuSeconds + it.CpuSeconds, sum.WrittenMiB + it.WrittenMiB, sum.ResidentMiB + it.ResidentMiB));

    public Usage Since(Usage before) => new(CpuSeconds - before.CpuSeconds, WrittenMiB - before.WrittenMiB, ResidentMiB);

    private static Usage Of(string folder)
    {
        try
        {
            string[] stat = File.ReadAllText($"{folder}/stat").Split(") ")[^1].Split(' ');
            return new(
                (Number(stat[11]) + Number(stat[12])) / TicksPerSecond,
                Field($"{folder}/io", "write_bytes:") / (1024 * 1024),
                Field($"{folder}/status", "VmRSS:") / 1024);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // It has just ended.
            return default;
        }
    }

    private static double Field(string file, string name) => File.ReadLines(file).Where(it => it.StartsWith(name, StringComparison.Ordinal))
        .Sum(line => Number(line[name.Length..].Replace("kB", "", StringComparison.Ordinal)));

    private static double Number(string text) => double.Parse(text, CultureInfo.InvariantCulture);
}
