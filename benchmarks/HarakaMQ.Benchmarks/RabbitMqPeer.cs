using HarakaMQ.Peers;
using RabbitMQ.Client;
using RabbitMQ.Client.Events;

namespace HarakaMQ.Benchmarks;

/// <summary>RabbitMQ at its fastest defaults: a classic queue, transient messages, no confirms and no acks.</summary>
internal sealed class RabbitMqPeer(RabbitMqServer server) : IPeer
{
    private const string Queue = "bench.standard";

    private readonly List<IConnection> _connections = [];
    private IChannel _publisher = null!;
    private volatile Round _round = new();

    public string Name => $"RabbitMQ {server.Version}, defaults, unconfirmed";

    public static async Task<RabbitMqPeer> StartAsync()
    {
        var peer = new RabbitMqPeer(await RabbitMqServer.StartAsync());
        try
        {
            await peer.ConnectAsync();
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
        for (int number = 0; number < round.Count; number++)
            await _publisher.BasicPublishAsync("", Queue, round.Body(number));
        await round.Delivered;
    }

    public async ValueTask DisposeAsync()
    {
        using (server)
        {
            foreach (IConnection connection in _connections)
                await connection.DisposeAsync();
        }
    }

    private async Task ConnectAsync()
    {
        IChannel subscriber = await OpenChannelAsync();
        await subscriber.QueueDeclareAsync(Queue);
        var consumer = new AsyncEventingBasicConsumer(subscriber);
        consumer.ReceivedAsync += (_, delivery) =>
        {
            _round.Receive(delivery.Body.Span);
            return Task.CompletedTask;
        };
        await subscriber.BasicConsumeAsync(Queue, autoAck: true, consumer);
        _publisher = await OpenChannelAsync();
    }

    private async Task<IChannel> OpenChannelAsync()
    {
        _connections.Add(await new ConnectionFactory { HostName = "127.0.0.1", Port = server.Port }.CreateConnectionAsync());
        return await _connections[^1].CreateChannelAsync();
    }
}
