using System.Net;
using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>
/// Thousands of subscribers that sleep or never read all match small messages whose topic changes each time. The broker has a heap of
/// 256 MB, is killed at the end, and must then deliver all to one more sleeper. Another client's confirms are timed meanwhile.
/// </summary>
internal static class CrowdSoak
{
    private const int Sources = 50;
    private const int Topics = 50;

    public static async Task<Figure[]> RunAsync(int subscribers, int messages, bool sleep)
    {
        // Only Linux has more than one loopback address by itself.
        Fleet[] fleets = [.. Enumerable.Range(1, Sources).Select(
            number => new Fleet(OperatingSystem.IsLinux() ? new IPAddress([127, 0, 1, (byte)number]) : IPAddress.Loopback, reads: false))];
        try
        {
            return await RunAsync(subscribers, messages, sleep, fleets);
        }
        finally
        {
            Array.ForEach(fleets, fleet => fleet.Dispose());
        }
    }

    private static async Task<Figure[]> RunAsync(int subscribers, int messages, bool sleep, Fleet[] fleets)
    {
        using var testbed = new Testbed { HeapLimitBytes = 256_000_000 };
        await testbed.StartBrokerAsync();
        await testbed.SubscribeAndLeaveAsync("witness", "news.#");
        for (int number = 0; number < subscribers; number++)
            fleets[number % Sources].Add(testbed.Address, $"device-{number}", key: null, "news.#");
        await Testbed.UntilAsync(() => fleets.All(fleet => fleet.AreOutboxesEmpty), "all had subscribed");
        Array.ForEach(sleep ? fleets : [], fleet => fleet.Close());
        await Testbed.UntilAsync(() => fleets.All(fleet => fleet.AreOutboxesEmpty), "all had left");

        // A few messages go before anything is timed, so that the broker's code is compiled as in one that has run for a while.
        var news = new NumberedMessages(bodyBytes: 16);
        var probe = new ConfirmProbe(testbed);
        for (int round = 0; round < 5; round++)
            await probe.P99DuringAsync(() => PublishAsync(Topics));
        TimeSpan idle = await probe.P99DuringAsync(() => Task.Delay(TimeSpan.FromSeconds(3)));
        TimeSpan before = testbed.BrokerCpu;
        TimeSpan busy = await probe.P99DuringAsync(() => PublishAsync(messages));
        TimeSpan cpu = testbed.BrokerCpu - before;
        long diskBytes = testbed.DiskBytes;

        testbed.KillBroker();
        TimeSpan restart = await testbed.StartBrokerAsync();
        (IConnection witness, IChannel reading) = await testbed.ConnectAsync("witness");
        await using (witness)
        {
            await reading.SubscribeAsync("news.#", news.Check);
            await news.UntilReceivedAsync();
        }

        return
        [
            new("Disk, MB", Math.Max(diskBytes, testbed.DiskBytes) / 1e6, Limit: 100),
            new("Broker's peak memory, MiB", testbed.PeakMiB, Limit: 200),
            new("Broker's CPU, ms a subscriber", cpu.TotalMilliseconds / subscribers),
            new("Restart after SIGKILL, s", restart.TotalSeconds, Limit: 5),
            new("Another client's p99 confirm while idle, ms", idle.TotalMilliseconds),
            new("Its p99 meanwhile, over that", busy / idle, Limit: 10),
        ];

        async Task PublishAsync(int count)
        {
            (IConnection office, IChannel channel) = await testbed.ConnectAsync("office");
            await using (office)
            {
                for (int sent = 0; sent < count; sent++)
                    await news.PublishAsync(channel, $"news.{sent % Topics}");
                await channel.WaitForConfirmsAsync();
            }

            await testbed.UntilBrokerRestsAsync();
        }
    }
}
