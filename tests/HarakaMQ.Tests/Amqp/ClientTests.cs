using System.Collections.Concurrent;
using System.Text;
using RabbitMQ.Client;
using RabbitMQ.Client.Events;
using Native = HarakaMQ.Client;

namespace HarakaMQ.Tests.Amqp;

/// <summary>RabbitMQ's own client, beside ours and MQTT's.</summary>
public sealed class ClientTests
{
    [Fact]
    public async Task A_devices_messages_keep_their_headers_and_identity_and_its_request_is_answered()
    {
        await using MqttRig rig = await MqttRig.StartAsync(settings => settings.Amqp = "0");
        await using IConnection connection = await FactoryFor(rig.Broker.AmqpEndPoint.Port).CreateConnectionAsync("office");
        IChannel channel = await connection.CreateChannelAsync();
        string queue = await channel.QueueDeclareAsync();
        await channel.QueueBindAsync(queue, "amq.topic", "trucks.#");
        await channel.QueueBindAsync(queue, "amq.request", "trucks.#");
        ConcurrentQueue<BasicDeliverEventArgs> got =
            await ConsumeAsync(channel, queue, delivery => delivery.BasicProperties.ReplyTo is { } to
            ? channel.BasicPublishAsync(
                "", to, false, new BasicProperties { CorrelationId = delivery.BasicProperties.CorrelationId }, "fine"u8.ToArray())
            : default);
        (_, Native.IChannel truck) = await rig.Native.ConnectAsync("truck-7");
        Mailbox twin = await Mailbox.SubscribeAsync(truck, "trucks.7.reading");

        await truck.PublishAsync(
            "trucks.7.reading", "21",
                new Native.PublishOptions { Headers = new Dictionary<string, object> { ["n"] = 5 }, ContentType = "text/plain" });
        Native.Message reply = await Native.RequestExtensions.RequestAsync(truck, "trucks.7.status", default, Eventually.Limit);
        await (await rig.ConnectAsync("esp32")).SendAsync("trucks/8/reading", "19", qos: 0);

        await Eventually.Until(() => got.Count == 3 && twin.Messages.Length == 1, "all had come");
        IReadOnlyBasicProperties first = got.First().BasicProperties;
        Assert.Equal(
            (twin.Messages[0].Id, "truck-7", twin.Messages[0].Timestamp.ToUnixTimeSeconds(), "text/plain", 5),
            (first.MessageId, first.AppId, first.Timestamp.UnixTime, first.ContentType, first.Headers["n"]));
        Assert.Equal(("fine", "trucks.8.reading", "esp32"), (reply.Text(), got.Last().RoutingKey, got.Last().BasicProperties.AppId));
        Assert.Equal(1, (await rig.Native.Web.JsonAsync("api/overview")).Number("amqpConnections"));
        Assert.Contains("\"protocol\":\"amqp\"", await rig.Native.Web.TextAsync("api/clients?search=office"));
    }

    [Fact]
    public async Task Every_type_of_header_and_the_largest_body_pass_between_the_two_clients_over_tls()
    {
        await using MqttRig rig = await MqttRig.StartAsync(settings => settings.AmqpTls = "0");
        ConnectionFactory factory = FactoryFor(rig.Broker.AmqpTlsEndPoint.Port);
        factory.Ssl = new SslOption("127.0.0.1", enabled: true)
        {
            CertificateValidationCallback = (_, shown, _, _) => shown.Subject == "CN=first",
        };
        await using IConnection connection = await factory.CreateConnectionAsync();
        IChannel channel = await connection.CreateChannelAsync(new CreateChannelOptions(true, true));
        await channel.QueueDeclareAsync("q", durable: true, exclusive: false, autoDelete: false);
        (_, Native.IChannel ours) = await rig.Native.ConnectAsync(null);
        object[] values = [null, true, (sbyte)-1, (byte)2, (short)-3, (ushort)4, -5, 6u, -7L, 8.5f, 9.5, -10.25m, "text"u8.ToArray()];
        byte[] body = [.. Enumerable.Range(0, 16 * 1024 * 1024).Select(index => (byte)(index % 251))];

        await channel.BasicPublishAsync(
            "", "q", false, new BasicProperties { Headers = new Dictionary<string, object> { ["all"] = values } }, body);
        Native.BasicGetResult there = await ours.BasicGetAsync("q", autoAck: true);
        await ours.BasicPublishAsync("", "q", false, there.BasicProperties, there.Body);
        await ours.WaitForConfirmsAsync();
        BasicGetResult back = await channel.BasicGetAsync("q", autoAck: true);

        Assert.Equal(values, (List<object>)there.BasicProperties.Headers["all"]);
        Assert.Equal(values, (List<object>)back.BasicProperties.Headers["all"]);
        Assert.True(back.Body.Span.SequenceEqual(body));
    }

    [Fact]
    public async Task What_was_confirmed_outlasts_its_broker_and_what_a_consumer_held_there_comes_again()
    {
        await using var rig = new ClusterRig { HasAmqp = true };
        await Task.WhenAll(rig.Members.Select(rig.StartAsync));
        await ClusterRig.UntilStatesAsync(rig.Members[0], "follower follower master");
        Haraka adding = rig.Processes.Start(
            "user", "add", "office", "--publish", "queue:#", "--subscribe", "queue:#", "--broker", rig.Members[0].Address, "--timeout",
                "100");
        Assert.True(await adding.ExitAsync() == 0, adding.Errors);
        string[] texts = ProcessRig.Numbers(0, 50);
        await using IConnection doomed = await ConnectAsync(0);
        IChannel channel = await doomed.CreateChannelAsync(new CreateChannelOptions(true, true));
        await channel.QueueDeclareAsync("q", durable: true, exclusive: false, autoDelete: false);
        ConcurrentQueue<BasicDeliverEventArgs> held = await ConsumeAsync(channel, "q");
        foreach (string text in texts)
            await channel.BasicPublishAsync("", "q", Encoding.UTF8.GetBytes(text));
        await Eventually.Until(() => held.Count == texts.Length, "the consumer held all");

        await rig.Members[0].Process.KillAsync();

        // A member hangs up while it has no master.
        ConcurrentQueue<BasicDeliverEventArgs> got = [];
        await Eventually.Until(
            async () => await Record.ExceptionAsync(async () =>
            {
                await using IConnection next = await ConnectAsync(1);
                got = await ConsumeAsync(await next.CreateChannelAsync(), "q");
                await Eventually.Until(() => got.Count == texts.Length || !next.IsOpen, "they came again");
            }) is null && got.Count == texts.Length,
            "another member gave them out");
        Assert.Equal(texts.Select(text => (text, true)), got.Select(it => (Encoding.UTF8.GetString(it.Body.Span), it.Redelivered)));

        Task<IConnection> ConnectAsync(int member)
        {
            ConnectionFactory factory = FactoryFor(rig.Members[member].Port);
            (factory.UserName, factory.Password) = ("office", adding.Output.Single());
            return factory.CreateConnectionAsync();
        }
    }

    private static ConnectionFactory FactoryFor(int port) =>
        new() { HostName = "127.0.0.1", Port = port, AutomaticRecoveryEnabled = false, ContinuationTimeout = Eventually.Limit };

    private static async Task<ConcurrentQueue<BasicDeliverEventArgs>> ConsumeAsync(
        IChannel channel, string queue, Func<BasicDeliverEventArgs, ValueTask> handle = null)
    {
        ConcurrentQueue<BasicDeliverEventArgs> got = [];
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, it) =>
        {
            got.Enqueue(new BasicDeliverEventArgs(
                "", it.DeliveryTag, it.Redelivered, it.Exchange, it.RoutingKey, it.BasicProperties, it.Body.ToArray()));
            await (handle?.Invoke(it) ?? default);
        };
        await channel.BasicConsumeAsync(queue, autoAck: false, consumer);
        return got;
    }
}
