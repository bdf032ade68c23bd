using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>A subscriber is away with a few messages in every segment, while another reads all the rest.</summary>
internal static class SleeperSoak
{
    private const int BodyBytes = 10_000;
    private const int PerRareMessage = 400;

    public static async Task<Figure[]> RunAsync(long megabytes)
    {
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        await testbed.SubscribeAndLeaveAsync("sleeper", "rare");
        var common = new NumberedMessages(BodyBytes);
        var rare = new NumberedMessages(bodyBytes: 31);
        (IConnection busy, IChannel channel) = await testbed.ConnectAsync("busy");
        await using (busy)
        {
            await channel.SubscribeAsync("common", common.Check);
            for (long sent = 0; sent < megabytes * 1_000_000 / BodyBytes; sent++)
            {
                await common.PublishAsync(channel, "common");
                if (sent % PerRareMessage != 0)
                    continue;
                await rare.PublishAsync(channel, "rare");
                await common.UntilReceivedAsync(behind: 4 * PerRareMessage);
            }

            await common.UntilReceivedAsync();
        }

        await Task.Delay(TimeSpan.FromSeconds(10));
        long diskBytes = testbed.DiskBytes;
        testbed.KillBroker();
        await testbed.StartBrokerAsync();
        (IConnection sleeper, channel) = await testbed.ConnectAsync("sleeper");
        await using (sleeper)
        {
            await channel.SubscribeAsync("rare", rare.Check);
            await rare.UntilReceivedAsync();
        }

        return [new("Disk ten seconds later, MiB", Figure.MiB(diskBytes)), new("Broker's peak memory, MiB", testbed.PeakMiB, Limit: 150)];
    }
}
