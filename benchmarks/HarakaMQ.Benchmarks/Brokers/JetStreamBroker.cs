using NATS.Client.Core;
using NATS.Client.JetStream;
using NATS.Client.JetStream.Models;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>A JetStream stream on file storage, with a replica on each node and a durable pull consumer for each subscriber.</summary>
internal sealed class JetStreamBroker(string version, int nodes, NatsJSContext admin) : IBroker
{
    private const int MaxUnconfirmed = 4000;
    private const int Prefetch = 10_000;
    private const int AckEvery = 100;

    public string Version => version;

    public static async Task<IBroker> StartAsync(int nodes)
    {
        string version = await NatsServers.StartAsync(nodes, withJetStream: true);
        return new JetStreamBroker(version, nodes, new NatsJSContext(await NatsServers.ConnectAsync("127.0.0.1", node: 0)));
    }

    /// <summary>For a server that is running already.</summary>
    public static async Task<IBroker> AttachAsync() =>
        new JetStreamBroker("", nodes: 1, new NatsJSContext(await NatsServers.ConnectAsync("127.0.0.1", node: 0)));

    public async Task<ITopic> CreateTopicAsync(string name, Shape shape)
    {
        var config = new StreamConfig(name.Replace('.', '-'), [shape.Filter(name, ">")])
        {
            Storage = StreamConfigStorage.File,
            NumReplicas = nodes,
        };
        for (int tries = 0; ; tries++, await Task.Delay(200))
        {
            try
            {
                using var patience = new CancellationTokenSource(TimeSpan.FromSeconds(3));
                INatsJSStream stream = await admin.CreateStreamAsync(config, patience.Token);
                int leader = nodes == 1 ? 0 : stream.Info.Cluster!.Leader![0] - '0';
                return new Topic(admin, name, shape, config.Name!, writesAt: (leader + 1) % nodes, readsAt: (leader + 2) % nodes);
            }
            catch (Exception error) when (error is NatsException or OperationCanceledException && tries < 50)
            {
                // A new cluster refuses or ignores requests until it has a leader.
            }
        }
    }

    private sealed class Topic(NatsJSContext admin, string name, Shape shape, string stream, int writesAt, int readsAt) : ITopic
    {
        public async Task<IPublisher> OpenPublisherAsync(string host, int index) =>
            new Publisher(await NatsServers.ConnectAsync(host, writesAt), new TopicCycle(name, shape, index));

        public async Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
        {
            NatsConnection connection = await NatsServers.ConnectAsync(host, readsAt);
            INatsJSConsumer consumer = await new NatsJSContext(connection).CreateOrUpdateConsumerAsync(
                stream, new ConsumerConfig($"s{index}") { AckPolicy = ConsumerConfigAckPolicy.All, MaxAckPending = 2 * Prefetch });
            var stop = new CancellationTokenSource();
            _ = Task.Run(async () =>
            {
                long count = 0;
                await foreach (var message in consumer.ConsumeAsync<NatsMemoryOwner<byte>>(
                    opts: new NatsJSConsumeOpts { MaxMsgs = Prefetch }, cancellationToken: stop.Token))
                {
                    using (NatsMemoryOwner<byte> body = message.Data)
                        receive(body.Span);
                    if (++count % AckEvery == 0)
                        await message.AckAsync();
                }
            });
            return new DisposeAction(async () =>
            {
                await stop.CancelAsync();
                await connection.DisposeAsync();
            });
        }

        public async ValueTask DisposeAsync() => await admin.DeleteStreamAsync(stream);
    }

    private sealed class Publisher(NatsConnection connection, TopicCycle subjects) : IPublisher
    {
        private readonly NatsJSContext _context = new(connection);
        private readonly Queue<NatsJSPublishConcurrentFuture> _unconfirmed = new();

        public async ValueTask PublishAsync(ReadOnlyMemory<byte> body)
        {
            if (_unconfirmed.Count == MaxUnconfirmed)
                await ConfirmOldestAsync();
            _unconfirmed.Enqueue(await _context.PublishConcurrentAsync(subjects.Next(), body));
        }

        public async Task WaitForConfirmsAsync()
        {
            while (_unconfirmed.Count > 0)
                await ConfirmOldestAsync();
        }

        public ValueTask DisposeAsync() => connection.DisposeAsync();

        private async ValueTask ConfirmOldestAsync()
        {
            await using NatsJSPublishConcurrentFuture oldest = _unconfirmed.Dequeue();
            (await oldest.GetResponseAsync()).EnsureSuccess();
        }
    }
}
