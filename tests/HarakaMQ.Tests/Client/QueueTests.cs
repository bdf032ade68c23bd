using System.Collections.Concurrent;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Client;

/// <summary>What the RabbitMQ-style calls do beyond RabbitMQ. What they share with it is in tests/Compatibility.</summary>
public sealed class QueueTests
{
    [Fact]
    public async Task NoWait_declarations_and_publishes_work_offline_and_a_call_that_needs_an_answer_names_the_address()
    {
        await using var rig = new EmbeddedRig();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        await channel.ExchangeDeclareAsync("events", ExchangeType.Fanout, noWait: true);
        await channel.QueueDeclareAsync("q", true, false, false, noWait: true);
        await channel.BasicPublishAsync("events", "", "before the binding"u8.ToArray());
        await channel.QueueBindAsync("q", "events", "", noWait: true);
        await channel.BasicPublishAsync("events", "", "kept"u8.ToArray());

        channel.ContinuationTimeout = TimeSpan.FromMilliseconds(100);
        var error = await Assert.ThrowsAsync<BrokerUnreachableException>(() => channel.QueuePurgeAsync("q"));
        channel.ContinuationTimeout = Eventually.Limit;
        await rig.StartBrokerAsync();

        Assert.Contains($"127.0.0.1:{rig.Port}", error.Message);
        BasicGetResult only = await channel.BasicGetAsync("q", autoAck: true);
        Assert.Equal((4, 0u), (only.Body.Length, only.MessageCount));
    }

    [Fact]
    public async Task A_delivery_from_before_the_broker_was_killed_can_be_acknowledged_and_is_not_handled_twice()
    {
        using var processes = new ProcessRig();
        Haraka broker = await processes.StartBrokerAsync();
        await using var rig = new EmbeddedRig();
        (_, IChannel channel) = await rig.ConnectAsync(null, factory => factory.Port = processes.Port);
        await channel.QueueDeclareAsync("jobs", true, false, false);
        await channel.BasicQosAsync(0, 1, false);
        var tags = new ConcurrentQueue<(ulong, bool)>();
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, delivery) => tags.Enqueue((delivery.DeliveryTag, delivery.Redelivered));
        await channel.BasicConsumeAsync("jobs", autoAck: false, consumer);
        await channel.BasicPublishAsync("", "jobs", new byte[1]);
        await channel.BasicPublishAsync("", "jobs", new byte[2]);
        await Eventually.Until(() => !tags.IsEmpty, "the first came");

        await broker.KillAsync();
        await processes.StartBrokerAsync();
        await channel.BasicAckAsync(1, multiple: false);

        await Eventually.Until(() => tags.Count > 1, "the second came");
        Assert.Equal([(1ul, false), (2ul, false)], tags.ToArray());
        await channel.WaitForConfirmsAsync();
        Assert.Contains("""{"name":"jobs","ready":0,"unacked":1,"consumers":1""", (await processes.StatusAsync()).ToString());
    }

    [Fact]
    public async Task Messages_wait_for_a_handler_that_is_attached_after_the_consume()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, _) = await rig.ConnectAsync(null);
        using IModel model = connection.CreateModel();
        string queue = model.QueueDeclare();
        model.BasicPublish("", queue, null, new byte[3]);
        var consumer = new EventingBasicConsumer(model);
        var received = new TaskCompletionSource<int>(TaskCreationOptions.RunContinuationsAsynchronously);

        model.BasicConsume(queue, autoAck: true, consumer);
        Assert.Equal(0u, model.MessageCount(queue));
        consumer.Received += (_, delivery) => received.SetResult(delivery.Body.Length);

        Assert.Equal(3, await received.Task.InTime());
    }

    [Theory]
    [InlineData(true, true, 1)]
    [InlineData(true, false, 1)]
    [InlineData(false, true, 2)]
    [InlineData(false, false, 2)]
    public async Task A_handler_may_close_its_channel_and_only_an_automatic_ack_is_kept(bool autoAck, bool afterAwait, uint left)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel other) = await rig.ConnectAsync(null, factory => factory.CloseTimeout = TimeSpan.FromDays(1));
        await other.QueueDeclareAsync("q", true, false, false);
        await other.BasicPublishAsync("", "q", new byte[1]);
        await other.BasicPublishAsync("", "q", new byte[2]);
        IChannel channel = await connection.CreateChannelAsync();
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, _) =>
        {
            if (afterAwait)
                await Task.Yield();
            await channel.CloseAsync();
        };

        await channel.BasicConsumeAsync("q", autoAck, consumer);

        await Eventually.Until(async () => channel.IsClosed && await other.ConsumerCountAsync("q") == 0, "it closed");
        Assert.Equal(left, await other.MessageCountAsync("q"));
    }

    [Fact]
    public async Task Returns_are_raised_even_if_the_channel_is_disposed_right_after_publishing()
    {
        await using var rig = new EmbeddedRig();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync(null, factory => factory.CloseTimeout = Eventually.Limit);
        int returns = 0;
        channel.BasicReturnAsync += async (_, _) => returns++;
        for (int sent = 0; sent < 1000; sent++)
            await channel.BasicPublishAsync("", "nowhere", mandatory: true, new byte[1]);

        await channel.DisposeAsync();
        await rig.StartBrokerAsync();
        await connection.DisposeAsync();

        Assert.Equal(1000, returns);
    }

    [Fact]
    public async Task A_get_whose_queue_is_deleted_in_the_same_commit_ends()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel owner) = await rig.ConnectAsync(null);
        for (int round = 0; round < 100; round++)
        {
            await owner.QueueDeclareAsync("q", true, false, false);
            await owner.BasicPublishAsync("", "q", new byte[1]);
            await owner.WaitForConfirmsAsync();
            await using IChannel getter = await connection.CreateChannelAsync();

            Task<BasicGetResult> get = getter.BasicGetAsync("q", autoAck: true);
            await owner.QueueDeleteAsync("q", noWait: true);

            Assert.True(await Record.ExceptionAsync(get.InTime) is null or OperationInterruptedException { ShutdownReason.ReplyCode: 404 });
        }
    }

    [Fact]
    public async Task Queues_that_dead_letter_to_each_other_do_not_multiply_a_message_without_end()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        var arguments = new Dictionary<string, object> { ["x-max-length"] = 1, ["x-dead-letter-exchange"] = "amq.fanout" };
        for (int queue = 0; queue < 20; queue++)
            await channel.QueueBindAsync(await channel.QueueDeclareAsync($"q{queue}", arguments: arguments), "amq.fanout", "");

        await channel.BasicPublishAsync("amq.fanout", "", new byte[1]);
        await channel.BasicPublishAsync("amq.fanout", "", new byte[1]);

        Assert.Equal(1u, await channel.MessageCountAsync("q0").InTime());
    }

    [Fact]
    public async Task A_consumer_can_start_and_drain_a_full_broker_on_the_connection_that_filled_it()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.MaxDiskBytes = 200_000);
        (_, IChannel channel) = await rig.ConnectAsync(null);
        await channel.QueueDeclareAsync("q", true, false, false);
        for (int sent = 0; sent < 500; sent++)
            await channel.BasicPublishAsync("", "q", new byte[1000]);
        int received = 0;
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, _) => Interlocked.Increment(ref received);

        await channel.BasicConsumeAsync("q", autoAck: true, consumer).InTime();

        await Eventually.Until(() => Volatile.Read(ref received) == 500, "all came");
    }

    [Fact]
    public async Task An_awaited_confirm_gives_up_on_a_silent_broker_and_the_message_stays_saved()
    {
        await using var rig = new EmbeddedRig();
        (IConnection connection, _) = await rig.ConnectAsync(null, factory => factory.ContinuationTimeout = TimeSpan.FromMilliseconds(100));
        IChannel channel = await connection.CreateChannelAsync(new CreateChannelOptions(true, true));

        await Assert.ThrowsAsync<BrokerUnreachableException>(() => channel.BasicPublishAsync("", "q", new byte[1]).AsTask().InTime());

        Assert.Equal((1, true), (connection.UnconfirmedCount, channel.IsOpen));
    }

    [Fact]
    public async Task What_is_not_supported_is_refused_by_name_and_leaves_the_channel_open()
    {
        await using var rig = new EmbeddedRig();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        var consumer = new AsyncEventingBasicConsumer(channel);
        static Dictionary<string, object> Table(string key, object value) => new() { [key] = value };
        (string Name, Func<Task> Call)[] calls =
        [
            ("stream", () => channel.QueueDeclareAsync("q", arguments: Table("x-queue-type", "stream"))),
            ("x-max-age", () => channel.QueueDeclareAsync("q", arguments: Table("x-max-age", "7D"))),
            ("x-consistent-hash", () => channel.ExchangeDeclareAsync("e", "x-consistent-hash")),
            ("x-delayed-type", () => channel.ExchangeDeclareAsync("e", "direct", arguments: Table("x-delayed-type", "direct"))),
            ("x-stream-offset", () => channel.BasicConsumeAsync("q", true, "", Table("x-stream-offset", 1), consumer)),
            ("prefetchSize", () => channel.BasicQosAsync(1, 1, global: true)),
            ("TxSelect", () => channel.TxSelectAsync()),
            ("BCC", () => channel.BasicPublishAsync("", "q", false, new BasicProperties { Headers = Table("BCC", "k") }, default).AsTask()),
            ("VirtualHost", () => rig.ConnectAsync("a", factory => factory.Uri = new Uri("amqp://localhost/prod"))),
            ("UserName", () => rig.ConnectAsync("a", factory => factory.UserName = "admin")),
            ("amqps", () => rig.ConnectAsync("a", factory => factory.Uri = new Uri("amqps://localhost"))),
        ];

        foreach ((string name, Func<Task> call) in calls)
            Assert.Contains(name, (await Assert.ThrowsAsync<NotSupportedException>(call)).Message);
        Assert.True(channel.IsOpen);
    }

    [Fact]
    public async Task Headers_over_their_limits_are_refused_and_those_at_the_limit_arrive()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        string queue = await channel.QueueDeclareAsync();
        static object Nest(int depth) => depth == 0 ? 1 : new List<object> { Nest(depth - 1) };
        async Task Publish(object value) =>
            await channel.BasicPublishAsync("", queue, false, new BasicProperties
            {
                Headers = new Dictionary<string,
                object>
                { ["h"] = value },
            }, default);

        Assert.Contains("64 KiB", (await Assert.ThrowsAsync<ArgumentException>(() => Publish(new byte[65_536]))).Message);
        Assert.Contains("16 deep", (await Assert.ThrowsAsync<WireFormattingException>(() => Publish(Nest(16)))).Message);
        await Publish(new byte[65_000]);
        await Publish(Nest(15));

        Assert.Equal(new byte[65_000], (await channel.BasicGetAsync(queue, true)).BasicProperties.Headers["h"]);
        Assert.Equal(Nest(15), (await channel.BasicGetAsync(queue, true)).BasicProperties.Headers["h"]);
    }

    [Fact]
    public void Malformed_properties_never_throw() => CsCheck.Check.Sample(CsCheck.Gen.Byte.Array, bytes =>
        Assert.NotNull(
            HarakaMQ.Client.Contracts.Properties.PropertiesCodec.Read(
                [23, 0x81, 0xA1, 0x61, .. bytes], HarakaMQ.Protocol.DeadLetterHistory.Read(bytes), out _)), iter: 20_000);
}
