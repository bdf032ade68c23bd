using System.Text.Json;
using HarakaMQ.Client;
using HarakaMQ.Peers;

namespace HarakaMQ.Benchmarks;

/// <summary>HarakaMQ with its default settings: outboxes on disk, every message synced, confirmed and acknowledged.</summary>
internal sealed class HarakaPeer : IPeer
{
    private const string Topic = "bench.standard";

    private static readonly string Haraka = Path.Combine(AppContext.BaseDirectory, "haraka.dll");

    // Beside the program, because the temporary folder may be in memory, where a sync costs nothing.
    private readonly DirectoryInfo _folder = Directory.CreateDirectory(
        Path.Combine(AppContext.BaseDirectory, $"data-{Environment.ProcessId}"));
    private readonly List<IConnection> _connections = [];
    private readonly ChildProcess _broker;
    private string _address = "";
    private IChannel _publisher = null!;
    private IChannel _subscriber = null!;
    private ISubscription _subscription = null!;
    private volatile Round _round = new();

    private HarakaPeer() =>
        _broker = new ChildProcess(
            "dotnet", [Haraka, "broker", "--listen", "127.0.0.1:0", "--data", Path.Combine(_folder.FullName, "broker")]);

    public string Name => "HarakaMQ, synced and confirmed";

    public static async Task<HarakaPeer> StartAsync()
    {
        var peer = new HarakaPeer();
        try
        {
            peer._address = (await peer._broker.WaitForLineAsync("ready on ")).Split("ready on ")[1].Split(',')[0];
            peer._publisher = await peer.OpenChannelAsync("publisher");
            peer._subscriber = await peer.OpenChannelAsync("subscriber");
            await peer.ReadAsync(new Round());
            return peer;
        }
        catch
        {
            await peer.DisposeAsync();
            throw;
        }
    }

    public async Task RunAsync(Round round)
    {
        _round = round;
        await PublishAsync(round);
        await round.Delivered;
    }

    public async Task PublishAsync(Round round)
    {
        for (int number = 0; number < round.Count; number++)
            await _publisher.PublishAsync(Topic, round.Body(number));
        await _publisher.WaitForConfirmsAsync();
    }

    public async Task ReadAsync(Round round)
    {
        _round = round;
        _subscription = await _subscriber.SubscribeAsync(Topic, message => _round.Receive(message.Body.Span));
        await _subscriber.WaitForConfirmsAsync();
    }

    public async Task StopReadingAsync()
    {
        await _subscription.DisposeAsync();
        await _subscriber.WaitForConfirmsAsync();
    }

    /// <summary>All datagrams so far, on both legs and both ways, the subscriber's acks and this question included.</summary>
    public async Task<long> CountDatagramsAsync()
    {
        await _subscriber.WaitForConfirmsAsync();
        using var status = new ChildProcess("dotnet", [Haraka, "status", "--json", "--broker", _address]);
        JsonElement datagrams = JsonElement.Parse(await status.WaitForLineAsync("datagrams")).GetProperty("datagrams");
        return datagrams.GetProperty("received").GetInt64() + datagrams.GetProperty("sent").GetInt64();
    }

    public async ValueTask DisposeAsync()
    {
        foreach (IConnection connection in _connections)
            await connection.DisposeAsync();
        _broker.Dispose();
        _folder.Delete(recursive: true);
    }

    private async Task<IChannel> OpenChannelAsync(string id)
    {
        var factory = new ConnectionFactory { ClientId = id, DataDirectory = Path.Combine(_folder.FullName, id) };
        _connections.Add(await factory.CreateConnectionAsync([_address]));
        return await _connections[^1].CreateChannelAsync();
    }
}
