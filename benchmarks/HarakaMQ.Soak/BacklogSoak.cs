using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>Fills one queue, kills the broker, starts it again and drains the queue.</summary>
internal static class BacklogSoak
{
    // Few enough that the session has room for each as a bundle of its own.
    private const int AloneInFlight = 2000;

    public static async Task<Figure[]> RunAsync(long count, bool alone)
    {
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        await testbed.SubscribeAndLeaveAsync("reader", "readings");
        var messages = new NumberedMessages(bodyBytes: 31);
        (IConnection publisher, IChannel channel) = await testbed.ConnectAsync("writer");
        await using (publisher)
        {
            for (long sent = 1; sent <= count; sent++)
            {
                await messages.PublishAsync(channel, "readings");

                // Asking for the confirm sends the message at once, without waiting to fill a bundle.
                Task confirmed = alone || sent == count ? channel.WaitForConfirmsAsync() : Task.CompletedTask;
                if (sent % AloneInFlight == 0)
                    await confirmed;
            }
        }

        TimeSpan filling = testbed.BrokerCpu;
        long diskBytes = testbed.DiskBytes;
        testbed.KillBroker();
        TimeSpan restart = await testbed.StartBrokerAsync();
        (IConnection reader, channel) = await testbed.ConnectAsync("reader");
        await using (reader)
        {
            await channel.SubscribeAsync("readings", messages.Check);
            await messages.UntilReceivedAsync();
        }

        return
        [
            new("Broker's peak memory, MiB", testbed.PeakMiB, Limit: 150),
            new("Restart after SIGKILL, s", restart.TotalSeconds, Limit: 5),
            new("Broker's CPU to fill and drain, µs a message", (filling + testbed.BrokerCpu).TotalMicroseconds / count),
            new("Disk, bytes a message", diskBytes / (double)count),
        ];
    }
}
