using System.Diagnostics;
using System.Globalization;
using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>
/// A client that has nothing to do with the load, and times the confirm of one small message after another. It has a process of its own,
/// so that the load's threads and garbage collections are not counted against the broker.
/// </summary>
internal sealed class ConfirmProbe(Testbed testbed)
{
    public const string Command = "--probe";

    private readonly Process _process = testbed.Start("HarakaMQ.Soak", [Command, testbed.Address, Path.Combine(testbed.Folder, "probe")]);

    /// <summary>The probe's process. It answers each line of input with the p99 since the line before.</summary>
    public static async Task<int> RunAsync(string address, string folder)
    {
        var factory = new ConnectionFactory { ClientId = "probe", DataDirectory = folder };
        await using IConnection connection = await factory.CreateConnectionAsync([address], null);
        IChannel channel = await connection.CreateChannelAsync();
        while (true)
        {
            Task<string?> question = Task.Run(Console.ReadLine);
            List<TimeSpan> times = [];
            do
            {
                long start = Stopwatch.GetTimestamp();
                await channel.PublishAsync("probe", new byte[16]);
                await channel.WaitForConfirmsAsync();
                times.Add(Stopwatch.GetElapsedTime(start));

                // The pause keeps it from being a load itself, and leaves hundreds of samples for a load of one second.
                Thread.Sleep(1);
            }
            while (!question.IsCompleted);

            if (await question is null)
                return 0;
            times.Sort();
            Console.WriteLine(times[times.Count * 99 / 100]);
        }
    }

    public async Task<TimeSpan> P99DuringAsync(Func<Task> load)
    {
        await AskAsync();
        await Task.Run(load);
        return await AskAsync();
    }

    private async Task<TimeSpan> AskAsync()
    {
        await _process.StandardInput.WriteLineAsync();
        string answer = await _process.StandardOutput.ReadLineAsync() ?? throw new InvalidOperationException("The probe has ended.");
        return TimeSpan.Parse(answer, CultureInfo.InvariantCulture);
    }
}
