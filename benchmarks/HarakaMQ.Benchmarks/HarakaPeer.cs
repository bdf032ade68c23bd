using HarakaMQ.Client;
using HarakaMQ.Client.Hosting;

namespace HarakaMQ.Benchmarks;

/// <summary>HarakaMQ with its default settings: outboxes on disk, every message synced, confirmed and acknowledged.</summary>
internal sealed class HarakaPeer(HarakaBrokers brokers) : IPeer
{
    private static int _instances;

    private readonly string _topic = $"bench.standard{++_instances}";
    private readonly List<Connection> _connections = [];
    private IChannel _publisher = null!;
    private IChannel _subscriber = null!;
    private ISubscription _subscription = null!;
    private volatile Round _round = new();

    public string Name =>
        brokers.Addresses.Length == 1 ? "HarakaMQ, synced and confirmed" : "HarakaMQ, three brokers, follower to follower";

    public static async Task<HarakaPeer> ConnectAsync(HarakaBrokers brokers, int writesAt, int readsAt)
    {
        var peer = new HarakaPeer(brokers);
        peer._publisher = await peer.OpenChannelAsync("publisher", writesAt);
        peer._subscriber = await peer.OpenChannelAsync("subscriber", readsAt);
        await peer.ReadAsync(new Round());
        return peer;
    }

    public async Task RunAsync(Round round)
    {
        _round = round;
        await PublishAsync(round);
        await round.Delivered;
    }

    public async Task RunAsync(Round round, TimeSpan pace)
    {
        _round = round;
        for (int number = 0; number < round.Count; number++, await Task.Delay(pace))
            await _publisher.PublishAsync(_topic, round.Body(number));
        await round.Delivered;
    }

    public async Task PublishAsync(Round round)
    {
        for (int number = 0; number < round.Count; number++)
            await _publisher.PublishAsync(_topic, round.Body(number));
        await _publisher.WaitForConfirmsAsync();
    }

    public async Task ReadAsync(Round round)
    {
        _round = round;
        _subscription = await _subscriber.SubscribeAsync(_topic, message => _round.Receive(message.Body.Span));
        await _subscriber.WaitForConfirmsAsync();
    }

    public async Task StopReadingAsync()
    {
        await _subscription.DisposeAsync();
        await _subscriber.WaitForConfirmsAsync();
    }

    /// <summary>All datagrams that any client or broker has sent so far, the subscriber's acks included.</summary>
    public async Task<long> CountDatagramsAsync()
    {
        await _subscriber.WaitForConfirmsAsync();
        return await brokers.CountSentAsync() + _connections.Sum(connection => connection.Runtime.Core.Dialer.Traffic.Sent);
    }

    public async ValueTask DisposeAsync()
    {
        foreach (IConnection connection in _connections)
            await connection.DisposeAsync();
    }

    private async Task<IChannel> OpenChannelAsync(string role, int broker)
    {
        string id = $"{_topic}.{role}";
        var factory = new ConnectionFactory { ClientId = id, DataDirectory = Path.Combine(brokers.Folder.FullName, id) };
        _connections.Add((Connection)await factory.CreateConnectionAsync([brokers.Addresses[broker]]));
        return await _connections[^1].CreateChannelAsync();
    }
}
