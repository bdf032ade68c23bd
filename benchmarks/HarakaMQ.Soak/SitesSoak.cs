using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Soak;

/// <summary>
/// Sites in this process, with their folders in memory, send readings to one hub and take its commands. The hub is killed, and all then
/// drain their backlogs into it at once.
/// </summary>
internal static class SitesSoak
{
    private const int Readings = 500;
    private const int Commands = 100;

    public static async Task<Figure[]> RunAsync(int count)
    {
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        (IConnection office, IChannel channel) = await testbed.ConnectAsync("office");
        int[] arrived = new int[count];
        await channel.SubscribeAsync("readings.*", message => Check(ref arrived[BitConverter.ToInt32(message.Body.Span[4..])], message));
        await channel.WaitForConfirmsAsync();

        List<Site> sites = [];
        for (int number = 0; number < count; number++)
            sites.Add(await Site.StartAsync(number, testbed.Address));
        await Task.WhenAll(sites.Select(site => site.PublishAsync(0, 1)));
        await Testbed.UntilAsync(() => arrived.All(next => next == 1), "all sites were connected");
        TimeSpan idle = testbed.BrokerCpu;
        await Task.Delay(TimeSpan.FromSeconds(10));
        idle = testbed.BrokerCpu - idle;

        testbed.KillBroker();
        await Task.WhenAll(sites.Select(site => site.PublishAsync(1, Readings)));
        await testbed.StartBrokerAsync();
        for (int command = 0; command < Commands; command++)
            await channel.PublishAsync("commands.all", BitConverter.GetBytes(command));
        await Testbed.UntilAsync(
            () => arrived.All(next => next == 1 + Readings) && sites.TrueForAll(site => site.NextCommand == Commands), "all had crossed");

        Figure[] figures =
        [
            new("Hub's peak memory, MiB", testbed.PeakMiB, Limit: 256),
            new("Hub's CPU while they are idle, %", 10 * idle.TotalSeconds),
            new("Hub's CPU from its restart until all has crossed, s", testbed.BrokerCpu.TotalSeconds),
        ];
        await office.DisposeAsync();
        await Task.WhenAll(sites.Select(site => site.StopAsync()));
        return figures;
    }

    private static void Check(ref int next, Message message)
    {
        if (BitConverter.ToInt32(message.Body.Span) != next++)
            Environment.FailFast($"A message of '{message.Topic}' was lost, repeated or out of order.");
    }

    private sealed class Site(int number, BrokerHost broker, IConnection device, IChannel channel)
    {
        private int _nextCommand;

        public int NextCommand => _nextCommand;

        public static async Task<Site> StartAsync(int number, string hub)
        {
            var uplink = new UplinkSettings { Address = hub, Send = { "readings.*" }, Receive = { "commands.*" } };
            BrokerHost broker = await BrokerHost.StartAsync(
                new BrokerSettings { Name = $"site{number}", Listen = "127.0.0.1:0", Uplink = uplink },
                options => options with { Files = new MemoryFileSystem() });
            IConnection device = await new ConnectionFactory { InMemoryOutbox = true }.CreateConnectionAsync([$"{broker.EndPoint}"], null);
            IChannel channel = await device.CreateChannelAsync();
            var site = new Site(number, broker, device, channel);
            await channel.SubscribeAsync("commands.*", message => Check(ref site._nextCommand, message));
            await channel.WaitForConfirmsAsync();
            return site;
        }

        public async Task PublishAsync(int first, int count)
        {
            for (int reading = first; reading < first + count; reading++)
            {
                byte[] body = [.. BitConverter.GetBytes(reading), .. BitConverter.GetBytes(number), .. new byte[192]];
                await channel.PublishAsync($"readings.{number}", body);
            }

            await channel.WaitForConfirmsAsync();
        }

        public async Task StopAsync()
        {
            await device.DisposeAsync();
            await broker.DisposeAsync();
        }
    }
}
