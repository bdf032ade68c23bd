using HarakaMQ.Peers;
using RabbitMQ.Client;
using RabbitMQ.Client.Events;

namespace HarakaMQ.Benchmarks;

/// <summary>
/// A quorum queue on three RabbitMQ nodes, published to at one follower and read at the other. Confirms are awaited only at the end
/// of a round, and one ack covers a hundred messages.
/// </summary>
internal sealed class QuorumQueuePeer(RabbitMqServer server) : IPeer
{
    private const string Queue = "bench.standard";
    private const int AckEvery = 100;

    private readonly BasicProperties _persistent = new() { Persistent = true };
    private readonly List<IConnection> _connections = [];
    private IChannel _publisher = null!;
    private volatile Round _round = new();
    private volatile TaskCompletionSource _confirmed = new();
    private ulong _lastTag;

    public string Name => $"RabbitMQ {server.Version}, three nodes, quorum queue";

    public static async Task<QuorumQueuePeer> StartAsync()
    {
        var peer = new QuorumQueuePeer(await RabbitMqServer.StartAsync(nodes: 3));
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
        (_round, _confirmed) = (round, new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously));
        Interlocked.Add(ref _lastTag, (ulong)round.Count);
        for (int number = 0; number < round.Count; number++)
            await _publisher.BasicPublishAsync("", Queue, mandatory: false, _persistent, round.Body(number));
        await round.Delivered;
        await _confirmed.Task.WaitAsync(TimeSpan.FromMinutes(2));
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
        // The node that a queue is declared at becomes its leader.
        IChannel leader = await OpenChannelAsync(node: 0);
        await leader.QueueDeclareAsync(Queue, durable: true, exclusive: false, autoDelete: false, new Dictionary<string, object?>
        {
            ["x-queue-type"] = "quorum",
            ["x-quorum-initial-group-size"] = 3,
        });

        IChannel subscriber = await OpenChannelAsync(node: 1);
        await subscriber.BasicQosAsync(0, 20 * AckEvery, global: false);
        var consumer = new AsyncEventingBasicConsumer(subscriber);
        consumer.ReceivedAsync += async (_, delivery) =>
        {
            _round.Receive(delivery.Body.Span);
            if (delivery.DeliveryTag % AckEvery == 0)
                await subscriber.BasicAckAsync(delivery.DeliveryTag, multiple: true);
        };
        await subscriber.BasicConsumeAsync(Queue, autoAck: false, consumer);

        _publisher =
            await OpenChannelAsync(node: 2, new CreateChannelOptions(true, false, outstandingPublisherConfirmationsRateLimiter: null));
        _publisher.BasicAcksAsync += (_, ack) =>
        {
            if (ack.DeliveryTag == Interlocked.Read(ref _lastTag))
                _confirmed.TrySetResult();
            return Task.CompletedTask;
        };
    }

    private async Task<IChannel> OpenChannelAsync(int node, CreateChannelOptions? options = null)
    {
        _connections.Add(await new ConnectionFactory { HostName = "127.0.0.1", Port = server.Ports[node] }.CreateConnectionAsync());
        return await _connections[^1].CreateChannelAsync(options);
    }
}
