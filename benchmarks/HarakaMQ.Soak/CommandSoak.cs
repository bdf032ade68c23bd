using HarakaMQ.Client;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Soak;

/// <summary>Commands whose cost must follow what they touch, and not the size of a table.</summary>
internal static class CommandSoak
{
    private const int Subscriptions = 500;

    public static async Task<Figure[]> SubscribeAsync(long retainedTopics)
    {
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        (IConnection connection, IChannel channel) = await testbed.ConnectAsync("office");
        await using IConnection office = connection;
        for (int topic = 0; topic < retainedTopics; topic++)
            await channel.PublishAsync($"state.{topic}.temp", new byte[16], new PublishOptions { Retain = true });
        await channel.WaitForConfirmsAsync();
        await testbed.UntilBrokerRestsAsync();

        TimeSpan before = testbed.BrokerCpu;
        for (int number = 0; number < Subscriptions; number++)
            await channel.SubscribeAsync($"cmd.{number}.#");
        await channel.WaitForConfirmsAsync();
        return
        [
            new($"Broker's CPU for {Subscriptions} that match none, ms", (testbed.BrokerCpu - before).TotalMilliseconds, Limit: 1000),
            new("Broker's peak memory, MiB", testbed.PeakMiB, Limit: 150),
        ];
    }

    public static async Task<Figure[]> AckAsync(long messages)
    {
        const int AcksInAll = 600_000;
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        (IConnection connection, IChannel channel) = await testbed.ConnectAsync("worker");
        await using IConnection worker = connection;
        await channel.QueueDeclareAsync("jobs", durable: true, exclusive: false, autoDelete: false);
        await channel.BasicQosAsync(0, ushort.MaxValue, global: false);
        List<ulong> tags = [];
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += (_, delivery) =>
        {
            tags.Add(delivery.DeliveryTag);
            return Task.CompletedTask;
        };
        await channel.BasicConsumeAsync("jobs", autoAck: false, consumer);

        // Both sizes settle as many messages, so that neither pays more for the compiler's warming up.
        TimeSpan cpu = TimeSpan.Zero;
        for (long acked = 0; acked < AcksInAll; acked += messages, tags.Clear())
        {
            for (int sent = 0; sent < messages; sent++)
                await channel.BasicPublishAsync("", "jobs", new byte[16]);
            await Testbed.UntilAsync(() => tags.Count == messages, "all were delivered");

            TimeSpan before = testbed.BrokerCpu;
            foreach (ulong tag in tags.Shuffle())
                await channel.BasicAckAsync(tag, multiple: false);
            await channel.WaitForConfirmsAsync();
            cpu += testbed.BrokerCpu - before;
        }

        return [new("Broker's CPU, µs an ack", cpu.TotalMicroseconds / AcksInAll)];
    }
}
