using System.Diagnostics;

namespace HarakaMQ.Benchmarks.Platform;

/// <summary>Monotonic time, in seconds.</summary>
internal static class Clock
{
    public static double Now => Stopwatch.GetTimestamp() / (double)Stopwatch.Frequency;

    public static Task DelayAsync(double seconds) => Task.Delay(TimeSpan.FromSeconds(seconds));

    /// <summary>False if the task has not ended by then.</summary>
    public static async Task<bool> EndsWithinAsync(this Task task, double seconds)
    {
        using var done = new CancellationTokenSource();
        if (await Task.WhenAny(task, Task.Delay(TimeSpan.FromSeconds(seconds), done.Token)) != task)
            return false;

        await done.CancelAsync();
        await task;
        return true;
    }
}
