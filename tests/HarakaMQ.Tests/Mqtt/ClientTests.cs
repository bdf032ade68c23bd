using System.Text;
using System.Text.Json;
using HarakaMQ.Client;
using MQTTnet;
using MQTTnet.Formatter;
using MQTTnet.Packets;
using MQTTnet.Protocol;

namespace HarakaMQ.Tests.Mqtt;

/// <summary>MQTTnet's clients with each other, and with native ones.</summary>
public sealed class ClientTests
{
    [Theory]
    [InlineData("tcp", MqttProtocolVersion.V310)]
    [InlineData("tcp", MqttProtocolVersion.V500)]
    [InlineData("tls", MqttProtocolVersion.V311)]
    [InlineData("ws", MqttProtocolVersion.V311)]
    [InlineData("wss", MqttProtocolVersion.V500)]
    public async Task Every_qos_and_a_large_body_arrive_in_order_over_each_transport(string transport, MqttProtocolVersion version)
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        MqttInbox inbox = await MqttInbox.SubscribeAsync(await rig.ConnectAsync("reader", transport, Configure), "a/#");
        IMqttClient writer = await rig.ConnectAsync("writer", transport, Configure);
        string[] texts = [.. ProcessRig.Numbers(0, 31), new string('x', 3_000_000), "last"];

        foreach ((int index, string text) in texts.Index())
            await writer.SendAsync($"a/{index % 7}", text, qos: index % 3);

        Assert.Equal(
            texts.Select((text, index) => ($"a/{index % 7}", index % 3, text)),
            (await inbox.TakeAsync(texts.Length)).Select(it => (it.Topic, (int)it.QualityOfServiceLevel, it.Text())));

        void Configure(MqttClientOptionsBuilder options) => options.WithProtocolVersion(version);
    }

    [Fact]
    public async Task Every_topic_arrives_as_it_was_sent_and_has_one_native_name()
    {
        (string Mqtt, string Native)[] topics =
        [
            ("a/b", "a.b"), ("spBv1.0/x", "spBv1/0.x"), ("/a//", "_.a._._"), ("_/__", "__.___"), ("a b/*", "a b.+"),
            ("k\u00f8/>", "k\u00f8.>"),
        ];
        await using MqttRig rig = await MqttRig.StartAsync();
        IMqttClient client = await rig.ConnectAsync("both");
        MqttInbox inbox = await MqttInbox.SubscribeAsync(client, "#");
        Mailbox native = await Mailbox.SubscribeAsync((await rig.Native.ConnectAsync("native")).Channel, "#");

        await client.SendAsync("$private/a", "hidden from wildcards");
        foreach ((string topic, _) in topics)
            await client.SendAsync(topic, "text");

        Assert.Equal(topics.Select(it => it.Mqtt), (await inbox.TakeAsync(topics.Length)).Select(it => it.Topic));
        await native.TakeAsync(1 + topics.Length);
        Assert.Equal(topics.Select(it => it.Native), native.Messages.Skip(1).Select(it => it.Topic));
    }

    [Fact]
    public async Task Headers_and_retained_values_cross_in_both_directions()
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        IMqttClient mqtt = await rig.ConnectAsync("sensor");
        (_, IChannel native) = await rig.Native.ConnectAsync("native");
        await mqtt.PublishAsync(new MqttApplicationMessageBuilder().WithTopic("up/1").WithPayload("21").WithRetainFlag()
            .WithContentType("text/plain").WithUserProperty("unit", "C"u8.ToArray())
            .WithQualityOfServiceLevel(MqttQualityOfServiceLevel.AtLeastOnce).Build());
        var headers = new Dictionary<string, object> { ["by"] = "me", ["step"] = 3 };
        await native.PublishAsync("down.1", "on", new PublishOptions { Retain = true, ContentType = "a/b", Headers = headers });
        await native.WaitForConfirmsAsync().InTime();

        Mailbox mailbox = await Mailbox.SubscribeAsync(native, "up.*");
        MqttApplicationMessage down = (await (await MqttInbox.SubscribeAsync(mqtt, "down/+")).TakeAsync(1)).Single();
        await mailbox.TakeAsync(1);

        Message up = mailbox.Messages.Single();
        Assert.Equal(("21", true, "text/plain", "C", "sensor"), (up.Text(), up.Retained, up.ContentType, up.Headers["unit"], up.Publisher));
        Assert.Equal(("on", true, "a/b"), (down.Text(), down.Retain, down.ContentType));
        Assert.Equal(["by=me", "step=3"], down.UserProperties.Select(it => $"{it.Name}={it.ReadValueAsString()}"));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task Requests_get_their_replies_in_both_directions(bool atMostOnce)
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        IMqttClient mqtt = await rig.ConnectAsync("door");
        (_, IChannel native) = await rig.Native.ConnectAsync("native");
        var qos = atMostOnce ? MqttQualityOfServiceLevel.AtMostOnce : MqttQualityOfServiceLevel.AtLeastOnce;
        await native.ServeAsync("office.time", request => Encoding.UTF8.GetBytes($"noon for {request.Text()}"));
        await native.WaitForConfirmsAsync().InTime();
        MqttInbox inbox = await MqttInbox.SubscribeAsync(mqtt, "doors/7/#");

        Task<Message> asking =
            native.RequestAsync("doors.7.state", "?"u8.ToArray(), Eventually.Limit, new PublishOptions { AtMostOnce = atMostOnce });
        MqttApplicationMessage request = (await inbox.TakeAsync(1))[0];
        await mqtt.PublishAsync(new MqttApplicationMessageBuilder().WithTopic(request.ResponseTopic).WithPayload("shut")
            .WithCorrelationData(request.CorrelationData).WithQualityOfServiceLevel(qos).Build());
        await mqtt.PublishAsync(new MqttApplicationMessageBuilder().WithTopic("office/time").WithPayload("7")
            .WithResponseTopic("doors/7/replies").WithCorrelationData([0, 255]).WithQualityOfServiceLevel(qos).Build());
        MqttApplicationMessage reply = (await inbox.TakeAsync(2))[1];

        Assert.Equal("shut", (await asking).Text());
        Assert.Equal(("doors/7/replies", "noon for 7", "00FF"), (reply.Topic, reply.Text(), Convert.ToHexString(reply.CorrelationData)));
    }

    [Fact]
    public async Task Wills_cross_in_both_directions()
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync((await rig.Native.ConnectAsync("native")).Channel, "gone.mqtt");
        MqttInbox inbox = await MqttInbox.SubscribeAsync(await rig.ConnectAsync("reader"), "gone/native");
        using var relay = new Relay(rig.Native.Port);
        (_, IChannel silenced) = await rig.Native.ConnectAsync("silenced", factory =>
            (factory.Port, factory.KeepAlive, factory.Will) = (relay.Port, TimeSpan.FromSeconds(1), new("gone.native", "one"u8.ToArray())));
        await silenced.ConfirmAsync("t", "here");

        relay.IsCut = true;
        (await rig.ConnectAsync("dropped", configure: options => options.WithWillTopic("gone/mqtt").WithWillPayload("two"))).Dispose();

        Assert.Equal("one", (await inbox.TakeAsync(1)).Single().Text());
        Assert.Equal(["two"], await mailbox.TakeAsync(1));
    }

    [Fact]
    public async Task Clients_and_their_sessions_are_on_the_dashboard_and_in_the_metrics()
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        await MqttInbox.SubscribeAsync(await rig.ConnectAsync("esp32"), "a");

        JsonElement client = Assert.Single(await rig.Native.Web.ItemsAsync("api/clients"));

        Assert.Equal(("esp32", "mqtt", "listening"), (client.Text("name"), client.Text("protocol"), client.Text("state")));
        Assert.StartsWith("127.0.0.1:", client.Text("address"));
        Assert.Equal(["esp32:mqtt"], await rig.Native.Web.NamesAsync("api/queues"));
        Assert.Contains("\nharaka_mqtt_connections 1\n", await rig.Native.Web.TextAsync("metrics"));
    }

    [Fact]
    public async Task A_broker_that_stops_says_so()
    {
        await using MqttRig rig = await MqttRig.StartAsync();
        var reason = new TaskCompletionSource<MqttClientDisconnectReason>();
        (await rig.ConnectAsync("client")).DisconnectedAsync += async ended => reason.SetResult(ended.Reason);

        await rig.Native.StopBrokerAsync();

        Assert.Equal(MqttClientDisconnectReason.ServerShuttingDown, await reason.Task.InTime());
    }
}
