using System.Globalization;

namespace HarakaMQ.Benchmarks.Platform;

/// <summary>What processes have used so far, and the memory that they hold now.</summary>
internal readonly record struct ResourceUsage(double CpuSeconds, double WrittenMiB, double ResidentMiB)
{
    /// <summary>Marks a process that is no broker's.</summary>
    public const string ProbeFlag = "--probe";

    private const double TicksPerSecond = 100;

    public static ResourceUsage OfClients => Of("/proc/self");

    /// <summary>Every other process in the worker's namespace, but for a probe, is a broker's.</summary>
    public static ResourceUsage OfBrokers => Directory.GetDirectories("/proc")
        .Where(folder => int.TryParse(Path.GetFileName(folder), out int id) && id != Environment.ProcessId).Select(Of)
        .Aggregate(default(ResourceUsage), (sum, it) =>
            new(sum.CpuSeconds + it.CpuSeconds, sum.WrittenMiB + it.WrittenMiB, sum.ResidentMiB + it.ResidentMiB));

    public ResourceUsage Since(ResourceUsage before) => new(CpuSeconds - before.CpuSeconds, WrittenMiB - before.WrittenMiB, ResidentMiB);

    private static ResourceUsage Of(string folder)
    {
        try
        {
            if (File.ReadAllText($"{folder}/cmdline").Contains(ProbeFlag, StringComparison.Ordinal))
                return default;

            string[] stat = File.ReadAllText($"{folder}/stat").Split(") ")[^1].Split(' ');
            return new(
                (Number(stat[11]) + Number(stat[12])) / TicksPerSecond,
                Field($"{folder}/io", "write_bytes:") / (1024 * 1024),
                Field($"{folder}/status", "VmRSS:") / 1024);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // The process has just ended.
            return default;
        }
    }

    private static double Field(string file, string name) => File.ReadLines(file).Where(it => it.StartsWith(name, StringComparison.Ordinal))
        .Sum(line => Number(line[name.Length..].Replace("kB", "", StringComparison.Ordinal)));

    private static double Number(string text) => double.Parse(text, CultureInfo.InvariantCulture);
}
