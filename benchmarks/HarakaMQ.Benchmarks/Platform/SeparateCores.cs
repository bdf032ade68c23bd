namespace HarakaMQ.Benchmarks.Platform;

/// <summary>Keeps this process to one core and all others of its namespace off it, as if they ran on two machines.</summary>
internal sealed class SeparateCores : IDisposable
{
    private readonly string _all = Programs.Run("taskset", "--pid", $"{Environment.ProcessId}").Split(' ')[^1];

    public SeparateCores()
    {
        ulong all = Convert.ToUInt64(_all, 16);
        ulong others = all & (all - 1);
        if (others != 0)
            Pin(own: $"{all - others:x}", $"{others:x}");
    }

    public void Dispose() => Pin(_all, _all);

    private static void Pin(string own, string others)
    {
        IEnumerable<int> ids = Directory.GetDirectories("/proc").Select(it => int.TryParse(Path.GetFileName(it), out int id) ? id : 0);
        foreach (int id in ids.Except([0]))
            Programs.Run("taskset", "--all-tasks", "--pid", id == Environment.ProcessId ? own : others, $"{id}");
    }
}
