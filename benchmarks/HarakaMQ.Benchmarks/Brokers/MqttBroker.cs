using System.Buffers;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Peers;
using MQTTnet;
using MQTTnet.Formatter;
using MQTTnet.Protocol;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>A broker that is used through MQTTnet, with lasting sessions.</summary>
internal sealed class MqttBroker(string version, MqttQualityOfServiceLevel quality) : IBroker
{
    private const int Port = 1883;
    private const int MaxUnconfirmed = 500;

    public string Version => version;

    public static async Task<IBroker> StartHarakaAsync(int quality)
    {
        await new HarakaServers(count: 1, secretFile: null, "--mqtt", $"{Port}").StartAllAsync();
        return new MqttBroker(HarakaBroker.Attach().Version, (MqttQualityOfServiceLevel)quality);
    }

    /// <summary>With persistence, and no limit at which it would drop messages.</summary>
    public static async Task<IBroker> StartMosquittoAsync(int quality)
    {
        string file = Path.Combine(Path.GetTempPath(), "mosquitto.conf");
        await File.WriteAllTextAsync(file, $"""
            listener {Port} 127.0.0.1
            allow_anonymous true
            user root
            persistence true
            persistence_location {Path.GetTempPath()}
            max_inflight_messages {2 * MaxUnconfirmed}
            max_queued_messages 100000000
            max_queued_bytes 0
            set_tcp_nodelay true

            """);
        string line = await new ChildProcess(Programs.Find("mosquitto", "MOSQUITTO"), ["-c", file]).WaitForLineAsync(" running");
        return new MqttBroker(line.Split(' ')[^2], (MqttQualityOfServiceLevel)quality);
    }

    public Task<ITopic> CreateTopicAsync(string name, Shape shape) => Task.FromResult<ITopic>(new Topic(name, shape, quality));

    // MQTT 3.1.1 has the smaller packets. The client sets TCP_NODELAY by itself.
    private static Task<MqttClientConnectResult> ConnectAsync(IMqttClient client, string host, string id) => client.ConnectAsync(
        new MqttClientOptionsBuilder().WithTcpServer(host, Port).WithProtocolVersion(MqttProtocolVersion.V311).WithClientId(id)
            .WithCleanSession(false).WithKeepAlivePeriod(TimeSpan.FromMinutes(1)).Build());

    private static async ValueTask CloseAsync(IMqttClient client)
    {
        using (client)
            await client.DisconnectAsync();
    }

    private sealed class Topic(string name, Shape shape, MqttQualityOfServiceLevel quality) : ITopic
    {
        public async Task<IPublisher> OpenPublisherAsync(string host, int index)
        {
            IMqttClient client = new MqttClientFactory().CreateMqttClient();
            await ConnectAsync(client, host, $"{name}.p{index}");
            return new Publisher(client, new TopicCycle(name, shape, index, '/'), quality);
        }

        public async Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive)
        {
            IMqttClient client = new MqttClientFactory().CreateMqttClient();
            client.ApplicationMessageReceivedAsync += delivery =>
            {
                ReadOnlySequence<byte> body = delivery.ApplicationMessage.Payload;
                receive(body.IsSingleSegment ? body.FirstSpan : body.ToArray());
                return Task.CompletedTask;
            };
            await ConnectAsync(client, host, $"{name}.s{index}");
            await client.SubscribeAsync(shape.Filter(name, "#", '/'), quality);
            return new DisposeAction(() => CloseAsync(client));
        }

        public ValueTask DisposeAsync() => default;
    }

    private sealed class Publisher(IMqttClient client, TopicCycle topics, MqttQualityOfServiceLevel quality) : IPublisher
    {
        private readonly Queue<Task> _unconfirmed = new();

        public async ValueTask PublishAsync(ReadOnlyMemory<byte> body)
        {
            if (_unconfirmed.Count == MaxUnconfirmed)
                await _unconfirmed.Dequeue();

            // The client keeps the body until it is sent.
            _unconfirmed.Enqueue(client.PublishAsync(
                new MqttApplicationMessage { Topic = topics.Next(), PayloadSegment = body.ToArray(), QualityOfServiceLevel = quality }));
        }

        public async Task WaitForConfirmsAsync()
        {
            while (_unconfirmed.TryDequeue(out Task? oldest))
                await oldest;
        }

        public ValueTask DisposeAsync() => CloseAsync(client);
    }
}
