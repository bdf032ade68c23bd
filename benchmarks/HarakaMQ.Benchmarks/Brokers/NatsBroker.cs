using NATS.Client.Core;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>NATS core, which stores and confirms nothing.</summary>
internal sealed class NatsBroker(string version) : IBroker, IRequestBroker
{
    public string Version => version;

    public static async Task<IBroker> StartAsync() => new NatsBroker(await NatsServers.StartAsync(nodes: 1, withJetStream: false));

    public Task<ITopic> CreateTopicAsync(string name, Shape shape) => Task.FromResult<ITopic>(new Topic(name, shape));

    public async Task<Caller> OpenEchoAsync(string name, bool isDurable)
    {
        NatsConnection service = await NatsServers.ConnectAsync("127.0.0.1", node: 0);
        NatsConnection caller = await NatsServers.ConnectAsync("127.0.0.1", node: 0);
        INatsSub<byte[]> requests = await service.SubscribeCoreAsync<byte[]>(name);
        await service.PingAsync();
        _ = Task.Run(async () =>
        {
            await foreach (NatsMsg<byte[]> request in requests.Msgs.ReadAllAsync())
                await request.ReplyAsync(request.Data);
        });
        return new Caller(
            async body => (await caller.RequestAsync<ReadOnlyMemory<byte>, byte[]>(name, body)).Data!.Length, caller, service);
    }

    private sealed class Topic(string name, Shape shape) : ITopic
    {
        public async Task<IPublisher> OpenPublisherAsync(string host, int index) =>
            new Publisher(await NatsServers.ConnectAsync(host, node: 0), new TopicCycle(name, shape, index));

        public async Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
        {
            NatsConnection connection = await NatsServers.ConnectAsync(host, node: 0);
            INatsSub<NatsMemoryOwner<byte>> subscription =
                await connection.SubscribeCoreAsync<NatsMemoryOwner<byte>>(shape.Filter(name, ">"));
            await connection.PingAsync();
            _ = Task.Run(async () =>
            {
                while (await subscription.Msgs.WaitToReadAsync())
                {
                    while (subscription.Msgs.TryRead(out NatsMsg<NatsMemoryOwner<byte>> message))
                    {
                        using NatsMemoryOwner<byte> body = message.Data;
                        receive(body.Span);
                    }
                }
            });
            return connection;
        }

        public ValueTask DisposeAsync() => default;
    }

    private sealed class Publisher(NatsConnection connection, TopicCycle subjects) : IPublisher
    {
        public ValueTask PublishAsync(ReadOnlyMemory<byte> body) => connection.PublishAsync(subjects.Next(), body);

        public Task WaitForConfirmsAsync() => Task.CompletedTask;

        public ValueTask DisposeAsync() => connection.DisposeAsync();
    }
}
