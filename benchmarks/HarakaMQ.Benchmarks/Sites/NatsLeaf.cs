using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Peers;
using NATS.Client.Core;
using NATS.Client.JetStream;
using NATS.Client.JetStream.Models;

namespace HarakaMQ.Benchmarks.Sites;

/// <summary>A leaf node with a stream on file storage, which a stream at the hub has as its source.</summary>
internal sealed class NatsLeaf : Bridge
{
    private const int HubPort = 4230;
    private const int SitePort = 4231;
    private const int LeafPort = 7422;
    private const int InFlight = 2000;
    private const string Stream = "readings";

    private Receiver? _receive;
    private NatsConnection? _reader;
    private ulong _read;

    public override async Task StartAsync(bool isSite)
    {
        await base.StartAsync(isSite);
        if (!isSite && _receive is not null)
            await ReadAsync();
    }

    public override async Task SubscribeAsync(Receiver receive)
    {
        _receive = receive;
        await using NatsConnection site = Connect(SitePort), hub = Connect(HubPort);
        await new NatsJSContext(site).CreateStreamAsync(new StreamConfig(Stream, ["readings.>"]));
        await new NatsJSContext(hub)
            .CreateStreamAsync(new StreamConfig { Name = Stream, Sources = [new() { Name = Stream, Domain = "site" }] });
        await ReadAsync();
    }

    public override async Task PublishAsync(IEnumerable<(string Device, byte[] Body)> readings)
    {
        await using NatsConnection site = Connect(SitePort);
        var streams = new NatsJSContext(site);
        foreach ((string Device, byte[] Body)[] some in readings.Chunk(InFlight))
        {
            List<NatsJSPublishConcurrentFuture> futures = [];
            foreach ((string device, byte[] body) in some)
                futures.Add(await streams.PublishConcurrentAsync($"readings.{device}", body));
            foreach (NatsJSPublishConcurrentFuture future in futures)
                (await future.GetResponseAsync()).EnsureSuccess();
        }
    }

    protected override (ChildProcess, string) Launch(bool isSite)
    {
        string leaves = isSite
            ? $$"""remotes: [{ url: "nats-leaf://{{HubHost}}:{{LeafPort}}" }]"""
            : $"listen: \"127.0.0.1:{LeafPort}\", no_advertise: true";
        string file = WriteSettings(isSite, $$"""
            listen: "127.0.0.1:{{(isSite ? SitePort : HubPort)}}"
            jetstream { store_dir: "{{DataOf(isSite)}}", domain: {{(isSite ? "site" : "hub")}} }
            leafnodes { {{leaves}} }
            """);
        return (new ChildProcess(Programs.Find("nats-server", "NATS_SERVER"), ["-c", file]), "Server is ready");
    }

    private static NatsConnection Connect(int port) => new(new NatsOpts { Url = $"nats://127.0.0.1:{port}" });

    // It goes on from its own place in the hub's stream, so that any repeat is that stream's.
    private async Task ReadAsync()
    {
        if (_reader is not null)
            await _reader.DisposeAsync();
        var rest = new ConsumerConfig
        {
            AckPolicy = ConsumerConfigAckPolicy.None,
            DeliverPolicy = ConsumerConfigDeliverPolicy.ByStartSequence,
            OptStartSeq = _read + 1,
        };
        INatsJSConsumer consumer = await new NatsJSContext(_reader = Connect(HubPort)).CreateOrUpdateConsumerAsync(Stream, rest);
        _ = Task.Run(async () =>
        {
            await foreach (var message in consumer.ConsumeAsync<byte[]>())
            {
                _read = message.Metadata!.Value.Sequence.Stream;
                _receive!(message.Data);
            }
        });
    }
}
