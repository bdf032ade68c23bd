using System.Text;
using HarakaMQ.Client;

namespace HarakaMQ.Tests.Client;

/// <summary>Named queues get one span for a bundle of many routing keys, and must still treat each message by its own.</summary>
public sealed class MixedBundleTests
{
    private static readonly string[] Keys = [.. Enumerable.Range(0, 300).Select(number => $"{"abc"[number % 3]}.{number % 7}")];

    [Fact]
    public async Task A_queue_with_overlapping_bindings_gets_one_copy_of_each_in_order()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("app");
        await channel.QueueDeclareAsync("q");
        foreach (string binding in (string[])["a.*", "*.3", "a.3"])
            await channel.QueueBindAsync("q", "amq.topic", binding);

        await PublishAsOneBundleAsync(connection, channel);

        Assert.Equal(Expected(key => key[0] == 'a' || key[^1] == '3'), await DrainAsync(channel, "q"));
    }

    [Fact]
    public async Task Dead_letters_go_each_by_its_own_routing_key()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("app");
        await channel.ExchangeDeclareAsync("dead", ExchangeType.Topic);
        await channel.QueueDeclareAsync(
            "short", arguments: new Dictionary<string, object> { ["x-max-length"] = 0, ["x-dead-letter-exchange"] = "dead" });
        await channel.QueueBindAsync("short", "amq.topic", "*.1");
        await channel.QueueDeclareAsync("b");
        await channel.QueueBindAsync("b", "dead", "b.*");

        await PublishAsOneBundleAsync(connection, channel);

        Assert.Equal(Expected(key => key == "b.1"), await DrainAsync(channel, "b"));
    }

    private static IEnumerable<string> Expected(Func<string, bool> matches) =>
        Keys.Index().Where(sent => matches(sent.Item)).Select(sent => $"{sent.Item} {sent.Index}");

    private static async Task PublishAsOneBundleAsync(IConnection connection, IChannel channel)
    {
        await connection.SuspendAsync();
        foreach ((int number, string key) in Keys.Index())
            await channel.BasicPublishAsync("amq.topic", key, Encoding.UTF8.GetBytes($"{number}"));
        await connection.ResumeAsync();
        await channel.WaitForConfirmsAsync().InTime();
    }

    private static async Task<List<string>> DrainAsync(IChannel channel, string queue)
    {
        List<string> got = [];
        while (await channel.BasicGetAsync(queue, autoAck: true) is { } message)
            got.Add($"{message.RoutingKey} {Encoding.UTF8.GetString(message.Body.Span)}");
        return got;
    }
}
