using System.Buffers;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Peers;
using MQTTnet;
using MQTTnet.Formatter;
using MQTTnet.Protocol;

namespace HarakaMQ.Benchmarks.Sites;

/// <summary>A bridge with QoS 2, lasting sessions and no limit on its queue. Both ends save every second.</summary>
internal sealed class MosquittoBridge : Bridge
{
    private const int HubPort = 1890;
    private const int SitePort = 1891;
    private const int InFlight = 500;
    private const MqttQualityOfServiceLevel Quality = MqttQualityOfServiceLevel.ExactlyOnce;

    private Receiver? _receive;

    public override async Task StartAsync(bool isSite)
    {
        await base.StartAsync(isSite);
        if (!isSite && _receive is not null)
            await SubscribeAsync(_receive);
    }

    public override async Task SubscribeAsync(Receiver receive)
    {
        _receive = receive;
        IMqttClient client = new MqttClientFactory().CreateMqttClient();
        client.ApplicationMessageReceivedAsync += delivery =>
        {
            receive(delivery.ApplicationMessage.Payload.ToArray());
            return Task.CompletedTask;
        };
        await ConnectAsync(client, HubPort, "office");
        await client.SubscribeAsync("readings/#", Quality);
    }

    public override async Task PublishAsync(IEnumerable<(string Device, byte[] Body)> readings)
    {
        using IMqttClient client = new MqttClientFactory().CreateMqttClient();
        await ConnectAsync(client, SitePort, "gateway");
        foreach ((string Device, byte[] Body)[] some in readings.Chunk(InFlight))
            await Task.WhenAll(some.Select(it => client.PublishBinaryAsync($"readings/{it.Device}", it.Body, Quality)));
        await client.DisconnectAsync();
    }

    protected override (ChildProcess, string) Launch(bool isSite)
    {
        string bridge = $"""
            connection hub
            address {HubHost}:{HubPort}
            topic readings/# out 2
            cleansession false
            restart_timeout 1
            """;

        // A bridge sends its whole backlog at once, and a hub with a limit on what is in flight drops the rest.
        string file = WriteSettings(isSite, $"""
            listener {(isSite ? SitePort : HubPort)} 127.0.0.1
            allow_anonymous true
            user root
            persistence true
            persistence_location {DataOf(isSite)}/
            autosave_interval 1
            max_inflight_messages {(isSite ? InFlight : 0)}
            max_queued_messages 100000000
            max_queued_bytes 0
            {(isSite ? bridge : "")}
            """);
        return (new ChildProcess(Programs.Find("mosquitto", "MOSQUITTO"), ["-c", file]), " running");
    }

    private static Task<MqttClientConnectResult> ConnectAsync(IMqttClient client, int port, string id) => client.ConnectAsync(
        new MqttClientOptionsBuilder().WithTcpServer("127.0.0.1", port).WithProtocolVersion(MqttProtocolVersion.V311)
            .WithClientId(id).WithCleanSession(false).Build());
}
