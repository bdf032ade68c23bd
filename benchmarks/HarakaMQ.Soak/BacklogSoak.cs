using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>Fills one queue, kills the broker, starts it again and drains the queue.</summary>
internal static class BacklogSoak
{
    // Few enough that the session has room for each as a bundle of its own.
    private const int AloneInFlight = 2000;

    public static async Task<Figure[]> RunAsync(long count, bool alone)
    {
        using var site = new Site();
        await site.StartBrokerAsync();
        await site.SubscribeAndLeaveAsync("reader", "readings");
        var messages = new Numbered(bodyBytes: 31);
        (IConnection publisher, IChannel channel) = await site.ConnectAsync("writer");
        await using (publisher)
        {
            for (long sent = 1; sent <= count; sent++)
            {
                await messages.PublishAsync(channel, "readings");

                // Asking for the confirm sends the message without waiting for company.
                if ((alone || sent == count ? channel.WaitForConfirmsAsync() : null) is { } confirmed && sent % AloneInFlight == 0)
                    await confirmed;
            }
        }

        (TimeSpan filling, long diskBytes) = (site.BrokerCpu, site.DiskBytes);
        site.KillBroker();
        TimeSpan restart = await site.StartBrokerAsync();
        (IConnection reader, channel) = await site.ConnectAsync("reader");
        await using (reader)
        {
            await channel.SubscribeAsync("readings", messages.Check);
            await messages.UntilReceivedAsync();
        }

        return
        [
            new("Broker's peak memory, MiB", site.PeakMiB, Limit: 150),
            new("Restart after SIGKILL, s", restart.TotalSeconds, Limit: 5),
            new("Broker's CPU to fill and drain, µs a message", (filling + site.BrokerCpu).TotalMicroseconds / count),
            new("Disk, bytes a message", diskBytes / (double)count),
        ];
    }
}
