using HarakaMQ.Peers;
using RabbitMQ.Client;
using RabbitMQ.Client.Events;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>
/// RabbitMQ at its fastest defaults (a classic queue, transient messages, no confirms and no acks), or with quorum queues.
/// </summary>
internal sealed class RabbitMqBroker(string version, int[] ports, bool isQuorum) : IBroker, IRequestBroker
{
    private const int AckEvery = 100;

    // The most that a quorum queue grants.
    private const ushort Prefetch = 2000;

    public string Version => version;

    public static async Task<IBroker> StartAsync(int nodes, bool isQuorum)
    {
        RabbitMqServer server = await RabbitMqServer.StartAsync(nodes);
        return new RabbitMqBroker(server.Version, server.Ports, isQuorum);
    }

    /// <summary>HarakaMQ, used just as a quorum queue is: its master stands where the queue's leader does.</summary>
    public static async Task<IBroker> StartHarakaAsync(int nodes)
    {
        var servers = new HarakaServers(nodes, secretFile: null) { HasAmqp = true };
        await servers.StartAllAsync();
        int master = nodes == 1 ? 0 : servers.FindMaster();
        int[] ports = [.. Enumerable.Range(master, nodes).Select(index => HarakaServers.FirstPort + (index % nodes))];
        return new RabbitMqBroker(HarakaBroker.Attach().Version, ports, isQuorum: true);
    }

    public async Task<ITopic> CreateTopicAsync(string name, Shape shape)
    {
        // The node that a queue is declared at becomes its leader.
        await using IConnection connection = await ConnectAsync("127.0.0.1", node: 0);
        IChannel channel = await connection.CreateChannelAsync();
        if (UsesExchange(shape))
            await channel.ExchangeDeclareAsync(name, shape.Topics > 1 ? ExchangeType.Topic : ExchangeType.Fanout, durable: true);
        for (int index = 0; index < shape.Subscribers; index++)
        {
            await channel.QueueDeclareAsync(
                QueueOf(name, index), durable: true, exclusive: false, autoDelete: false,
                isQuorum ? new Dictionary<string, object?> { ["x-queue-type"] = "quorum" } : null);
            if (UsesExchange(shape))
                await channel.QueueBindAsync(QueueOf(name, index), name, shape.Filter(name, "#"));
        }

        return new Topic(this, name, shape, isQuorum);
    }

    public async Task<Caller> OpenEchoAsync(string name, bool isDurable)
    {
        const string DirectReplyTo = "amq.rabbitmq.reply-to";
        (IConnection service, IConnection caller) = (await ConnectAsync("127.0.0.1", node: 0), await ConnectAsync("127.0.0.1", node: 0));
        (IChannel answers, IChannel asks) = (await service.CreateChannelAsync(), await caller.CreateChannelAsync());
        var requests = new AsyncEventingBasicConsumer(answers);
        requests.ReceivedAsync += (_, request) => answers.BasicPublishAsync("", request.BasicProperties.ReplyTo!, request.Body).AsTask();
        await answers.BasicConsumeAsync(await answers.QueueDeclareAsync(name), autoAck: true, requests);

        TaskCompletionSource<int> answered = new();
        var replies = new AsyncEventingBasicConsumer(asks);
        replies.ReceivedAsync += (_, reply) => Task.FromResult(answered.TrySetResult(reply.Body.Length));
        await asks.BasicConsumeAsync(DirectReplyTo, autoAck: true, replies);
        return new Caller(CallAsync, caller, service);

        async Task<int> CallAsync(ReadOnlyMemory<byte> body)
        {
            answered = new TaskCompletionSource<int>(TaskCreationOptions.RunContinuationsAsynchronously);
            await asks.BasicPublishAsync("", name, mandatory: false, new BasicProperties { ReplyTo = DirectReplyTo }, body);
            return await answered.Task;
        }
    }

    private static bool UsesExchange(Shape shape) => shape.Subscribers > 1 || shape.Topics > 1;

    private static string QueueOf(string topic, int index) => index == 0 ? topic : $"{topic}.{index}";

    // The client sets TCP_NODELAY by itself.
    private Task<IConnection> ConnectAsync(string host, int node) =>
        new ConnectionFactory { HostName = host, Port = ports[node % ports.Length] }.CreateConnectionAsync();

    private sealed class Topic(RabbitMqBroker broker, string name, Shape shape, bool isQuorum) : ITopic
    {
        public async Task<IPublisher> OpenPublisherAsync(string host, int index)
        {
            IConnection connection = await broker.ConnectAsync(host, node: 1);
            IChannel channel = await connection.CreateChannelAsync(
                new CreateChannelOptions(isQuorum, false, outstandingPublisherConfirmationsRateLimiter: null));
            return new RabbitMqPublisher(connection, channel, UsesExchange(shape) ? name : "", new TopicCycle(name, shape, index), isQuorum)
            {
                HasProperties = shape.Prefetch is not null,
            };
        }

        public async Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
        {
            IConnection connection = await broker.ConnectAsync(host, node: 2);
            IChannel channel = await connection.CreateChannelAsync();
            if (isQuorum)
                await channel.BasicQosAsync(0, shape.Prefetch ?? Prefetch, global: false);
            var consumer = new AsyncEventingBasicConsumer(channel);
            consumer.ReceivedAsync += (_, delivery) =>
            {
                receive(delivery.Body.Span);
                return isQuorum && (shape.Prefetch is not null || delivery.DeliveryTag % AckEvery == 0)
                    ? channel.BasicAckAsync(delivery.DeliveryTag, multiple: shape.Prefetch is null).AsTask()
                    : Task.CompletedTask;
            };
            await channel.BasicConsumeAsync(QueueOf(name, index / shape.Workers), autoAck: !isQuorum, consumer);
            return connection;
        }

        public async ValueTask DisposeAsync()
        {
            await using IConnection connection = await broker.ConnectAsync("127.0.0.1", node: 0);
            IChannel channel = await connection.CreateChannelAsync();
            for (int index = 0; index < shape.Subscribers; index++)
                await channel.QueueDeleteAsync(QueueOf(name, index));
        }
    }
}
