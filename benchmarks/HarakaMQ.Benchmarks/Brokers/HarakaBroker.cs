using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>HarakaMQ with its default settings: outboxes on disk, every message synced, confirmed and acknowledged.</summary>
internal sealed class HarakaBroker(HarakaServers servers, string? accessKey, bool usesQueues) : IBroker, IRequestBroker
{
    public HarakaServers Servers => servers;

    public string Version { get; } = typeof(ConnectionFactory).Assembly.GetName().Version!.ToString(3);

    /// <summary>The brokers that publishers and subscribers of later topics connect to.</summary>
    public (int Writes, int Reads) At { get; set; }

    public static async Task<IBroker> StartAsync(int brokers = 1, bool isEncrypted = false, bool usesQueues = false)
    {
        string? secret = isEncrypted ? Path.Combine(Path.GetTempPath(), "secret") : null;
        string? key = null;
        if (secret is not null)
        {
            HarakaServers.Command("key", "init", secret);
            key = HarakaServers.Command("key", "issue", "bench", "--secret", secret, "--publish", "#", "--subscribe", "#");
        }

        var servers = new HarakaServers(brokers, secret);
        await servers.StartAllAsync();
        int master = brokers == 1 ? 0 : servers.FindMaster();
        return new HarakaBroker(servers, key, usesQueues) { At = ((master + 1) % brokers, (master + 2) % brokers) };
    }

    /// <summary>A broker inside this process, where its allocations can be counted.</summary>
    public static async Task<IBroker> EmbedAsync()
    {
        string folder = Path.Combine(Path.GetTempPath(), "broker");
        await BrokerHost.StartAsync(new BrokerSettings { DataDirectory = folder, Listen = $"127.0.0.1:{HarakaServers.FirstPort}" });
        return Attach();
    }

    /// <summary>For a broker that is running already.</summary>
    public static IBroker Attach() => new HarakaBroker(new HarakaServers(0, null), null, usesQueues: false);

    public Task<ITopic> CreateTopicAsync(string name, Shape shape)
    {
        if (shape.KeepsHistory)
            HarakaServers.Command("history", "keep", shape.Filter(name, "#"), "--for", "1h");
        return Task.FromResult<ITopic>(new Topic(this, name, shape, usesQueues));
    }

    public async Task<Caller> OpenEchoAsync(string name, bool isDurable)
    {
        (IConnection service, IChannel answers) = await ConnectAsync($"{name}.service", "127.0.0.1", At.Reads);
        (IConnection caller, IChannel asks) = await ConnectAsync($"{name}.caller", "127.0.0.1", At.Writes);
        await answers.ServeAsync(name, request => request.Body);
        var options = new PublishOptions { AtMostOnce = !isDurable };
        return new Caller(
            async body => (await asks.RequestAsync(name, body, TimeSpan.FromSeconds(10), options)).Body.Length, caller, service);
    }

    private async Task<(IConnection, IChannel)> ConnectAsync(string id, string host, int broker, bool isInMemory = false)
    {
        var factory = new ConnectionFactory
        {
            HostName = host,
            Port = HarakaServers.FirstPort + broker,
            ClientId = id,
            AccessKey = accessKey,
            DataDirectory = isInMemory ? null : Path.Combine(Path.GetTempPath(), id),
            InMemoryOutbox = isInMemory,
        };
        IConnection connection = await factory.CreateConnectionAsync();
        return (connection, await connection.CreateChannelAsync());
    }

    private sealed class Topic(HarakaBroker broker, string name, Shape shape, bool usesQueue) : ITopic
    {
        public async Task<IPublisher> OpenPublisherAsync(string host, int index)
        {
            (IConnection connection, IChannel channel) =
                await broker.ConnectAsync($"{name}.p{index}", host, broker.At.Writes, shape.IsFleet);
            return new Publisher(connection, channel, new TopicCycle(name, shape, index), usesQueue, shape.Prefetch is not null);
        }

        public async Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
        {
            (IConnection connection, IChannel channel) = await broker.ConnectAsync($"{name}.s{index}", host, broker.At.Reads);
            if (usesQueue)
            {
                var consumer = new AsyncEventingBasicConsumer(channel);
                consumer.ReceivedAsync += (_, delivery) =>
                {
                    receive(delivery.Body.Span);
                    return channel.BasicAckAsync(delivery.DeliveryTag, multiple: false).AsTask();
                };
                await channel.QueueDeclareAsync(name, durable: true, exclusive: false, autoDelete: false);
                if (shape.Prefetch is { } prefetch)
                    await channel.BasicQosAsync(0, prefetch, global: false);
                await channel.BasicConsumeAsync(name, autoAck: false, consumer);
            }
            else
            {
                var options = new SubscribeOptions
                {
                    Group = shape.IsGroup ? name : null,
                    Since = shape.KeepsHistory && index > 0 ? DateTimeOffset.MinValue : null,
                };
                await channel.SubscribeAsync(shape.Filter(name, "#"), message => receive(message.Body.Span), options);
            }

            await channel.WaitForConfirmsAsync();
            return connection;
        }

        public ValueTask DisposeAsync()
        {
            if (shape.KeepsHistory)
                HarakaServers.Command("history", "drop", shape.Filter(name, "#"));
            return default;
        }
    }

    private sealed class Publisher(IConnection connection, IChannel channel, TopicCycle topics, bool usesQueue, bool hasProperties)
        : IPublisher
    {
        private long _published;

        public ValueTask PublishAsync(ReadOnlyMemory<byte> body)
        {
            if (!hasProperties)
                return usesQueue ? channel.BasicPublishAsync("", topics.Next(), body) : channel.PublishAsync(topics.Next(), body);

            var properties = new BasicProperties
            {
                Persistent = true,
                MessageId = Guid.NewGuid().ToString(),
                ContentType = "application/json",
                Headers = new Dictionary<string, object?> { ["sequence"] = ++_published },
            };
            return channel.BasicPublishAsync("", topics.Next(), mandatory: false, properties, body);
        }

        public Task WaitForConfirmsAsync() => channel.WaitForConfirmsAsync();

        public ValueTask DisposeAsync() => connection.DisposeAsync();
    }
}
