using System.Diagnostics;
using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>A client that has nothing to do with the load, and times the confirm of one small message after another.</summary>
internal sealed class ConfirmProbe(IConnection connection, IChannel channel) : IAsyncDisposable
{
    public static async Task<ConfirmProbe> ConnectAsync(Testbed testbed)
    {
        (IConnection connection, IChannel channel) = await testbed.ConnectAsync("probe");
        return new ConfirmProbe(connection, channel);
    }

    /// <summary>It pauses for 10 ms after each, so that it is no load itself.</summary>
    public async Task<TimeSpan> P99UntilAsync(Task load)
    {
        List<TimeSpan> times = [];
        do
        {
            long start = Stopwatch.GetTimestamp();
            await channel.PublishAsync("probe", new byte[16]);
            await channel.WaitForConfirmsAsync();
            times.Add(Stopwatch.GetElapsedTime(start));
            await Task.Delay(10);
        }
        while (!load.IsCompleted);

        await load;
        times.Sort();
        return times[times.Count * 99 / 100];
    }

    public ValueTask DisposeAsync() => connection.DisposeAsync();
}
