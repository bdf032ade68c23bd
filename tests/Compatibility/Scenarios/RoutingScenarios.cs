namespace Compatibility;

public sealed class RoutingScenarios(Server server) : Scenario(server)
{
    [Theory]
    [InlineData("direct", "a", "a")]
    [InlineData("direct", "", "empty")]
    [InlineData("direct", "*", "")]
    [InlineData("fanout", "unused", "a b a.b a.b.c a..c empty")]
    [InlineData("topic", "#", "a b a.b a.b.c a..c empty")]
    [InlineData("topic", "*", "a b")]
    [InlineData("topic", "a.#", "a a.b a.b.c a..c")]
    [InlineData("topic", "a.*.c", "a.b.c a..c")]
    [InlineData("topic", "#.b.#", "b a.b a.b.c")]
    [InlineData("topic", "", "empty")]
    public async Task An_exchange_routes_by_its_type(string type, string binding, string expected)
    {
        string queue = await DeclareAsync("q");
        await Channel.ExchangeDeclareAsync(Name("e"), type);
        await Channel.QueueBindAsync(queue, Name("e"), binding);

        foreach (string key in new[] { "a", "b", "a.b", "a.b.c", "a..c", "" })
            await PublishAsync(Name("e"), key, key == "" ? "empty" : key);

        Assert.Equal(expected, await DrainAsync(queue));
    }

    [Fact]
    public async Task Each_queue_gets_one_copy_however_many_of_its_bindings_match()
    {
        string first = await DeclareAsync("1");
        string second = await DeclareAsync("2");
        foreach ((string queue, string key) in new[] { (first, "#"), (first, "*"), (first, "*"), (second, "k") })
            await Channel.QueueBindAsync(queue, "amq.topic", Name(key));

        await PublishAsync("amq.topic", Name("k"), "x");

        Assert.Equal(("x", "x"), (await DrainAsync(first), await DrainAsync(second)));
    }

    [Fact]
    public async Task Binding_unbinding_purging_and_counting_keep_their_places_among_unconfirmed_publishes()
    {
        string queue = await DeclareAsync("q");
        await using IChannel plain = await Connection.CreateChannelAsync();
        async Task Publish(string body) => await plain.BasicPublishAsync("amq.direct", queue, System.Text.Encoding.UTF8.GetBytes(body));

        await Publish("unbound");
        await plain.QueueBindAsync(queue, "amq.direct", queue);
        await Publish("purged");
        await Publish("purged");
        await UntilCountAsync(queue, 2);
        uint purged = await plain.QueuePurgeAsync(queue);
        await Publish("kept");
        await plain.QueueUnbindAsync(queue, "amq.direct", queue);
        await Publish("unbound");
        await plain.QueueDeclarePassiveAsync(queue);

        await UntilCountAsync(queue, 1);
        Assert.Equal((2u, "kept"), (purged, await DrainAsync(queue)));
    }

    [Fact]
    public async Task NoWait_declarations_take_effect_in_order()
    {
        await Channel.ExchangeDeclareAsync(Name("e"), ExchangeType.Fanout, noWait: true);
        await Channel.QueueDeclareAsync(Name("q"), true, false, false, noWait: true);
        await Channel.QueueBindAsync(Name("q"), Name("e"), "", noWait: true);
        await PublishAsync(Name("e"), "", "x");
        await Channel.ExchangeDeleteAsync(Name("e"), noWait: true);

        Assert.Equal("x", await DrainAsync(Name("q")));
        await RefusedAsync(404, "NOT_FOUND - no exchange", channel => channel.ExchangeDeclarePassiveAsync(Name("e")));
    }

    [Fact]
    public async Task A_server_named_queue_is_the_current_queue_and_goes_with_its_connection()
    {
        IConnection owner = await ConnectAsync();
        IChannel channel = await owner.CreateChannelAsync();
        QueueDeclareOk queue = await channel.QueueDeclareAsync();
        await PublishAsync("", queue, "x");

        Assert.StartsWith("amq.gen-", queue.QueueName);
        Assert.Equal((queue.QueueName, 1u), (channel.CurrentQueue, await channel.QueuePurgeAsync("")));
        await RefusedAsync(405, "RESOURCE_LOCKED", other => other.QueueDeclarePassiveAsync(queue));
        await RefusedAsync(405, "RESOURCE_LOCKED", other => other.BasicGetAsync(queue, true));
        await owner.CloseAsync();
        await UntilGoneAsync(other => other.QueueDeclarePassiveAsync(queue));
    }

    [Fact]
    public async Task An_auto_delete_queue_goes_with_its_last_consumer_and_takes_an_auto_delete_exchange_along()
    {
        await Channel.QueueDeclareAsync(Name("q"), durable: true, exclusive: false, autoDelete: true);
        await Channel.ExchangeDeclareAsync(Name("e"), ExchangeType.Direct, autoDelete: true);
        await Channel.QueueBindAsync(Name("q"), Name("e"), "k");
        Recorder first = await ConsumeAsync(Channel, Name("q"), true);
        Recorder second = await ConsumeAsync(Channel, Name("q"), true);

        await Channel.BasicCancelAsync(first.Tag);
        Assert.Equal(1u, await Channel.ConsumerCountAsync(Name("q")));
        await Channel.BasicCancelAsync(second.Tag);

        await UntilGoneAsync(channel => channel.QueueDeclarePassiveAsync(Name("q")));
        await UntilGoneAsync(channel => channel.ExchangeDeclarePassiveAsync(Name("e")));
    }

    [Fact]
    public async Task Deleting_counts_the_messages_and_deleting_what_is_not_there_succeeds()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2");

        await RefusedAsync(406, "PRECONDITION_FAILED - queue", channel => channel.QueueDeleteAsync(queue, ifEmpty: true));
        Assert.Equal((2u, 0u), (await Channel.QueueDeleteAsync(queue), await Channel.QueueDeleteAsync(queue)));
        await Channel.ExchangeDeleteAsync(Name("none"));
        await Channel.QueueUnbindAsync(queue, "amq.direct", "k");
    }

    [Fact]
    public async Task Mistakes_close_the_channel_with_their_reply_codes()
    {
        string queue = await DeclareAsync("q", ("x-message-ttl", 1000));
        await Channel.ExchangeDeclareAsync(Name("e"), ExchangeType.Direct);
        await Channel.QueueBindAsync(queue, Name("e"), "k");
        await Channel.BasicConsumeAsync(queue, true, "", false, exclusive: true, null, new AsyncDefaultBasicConsumer(Channel));
        static Dictionary<string, object> Table(string key, object value) => new() { [key] = value };

        await RefusedAsync(404, "NOT_FOUND - no queue", channel => channel.QueueDeclarePassiveAsync(Name("none")));
        await RefusedAsync(404, "NOT_FOUND - no queue", channel => channel.QueuePurgeAsync(Name("none")));
        await RefusedAsync(404, "NOT_FOUND - no queue", channel => ConsumeAsync(channel, Name("none"), true));
        await RefusedAsync(404, "NOT_FOUND - no queue", channel => channel.QueueBindAsync(Name("none"), Name("e"), ""));
        await RefusedAsync(404, "NOT_FOUND - no exchange", channel => channel.QueueBindAsync(queue, Name("none"), ""));
        await RefusedAsync(403, "ACCESS_REFUSED - queue name", channel => channel.QueueDeclareAsync("amq.mine"));
        await RefusedAsync(403, "ACCESS_REFUSED - exchange name", channel => channel.ExchangeDeclareAsync("amq.mine", "direct"));
        await RefusedAsync(403, "ACCESS_REFUSED - operation not permitted", channel => channel.QueueBindAsync(queue, "", "k"));
        await RefusedAsync(403, "ACCESS_REFUSED", channel => channel.ExchangeDeleteAsync("amq.topic"));
        await RefusedAsync(403, "ACCESS_REFUSED - queue", channel => ConsumeAsync(channel, queue, true));
        await RefusedAsync(
            406, "PRECONDITION_FAILED - inequivalent arg 'type'", channel => channel.ExchangeDeclareAsync(Name("e"), "topic"));
        await RefusedAsync(
            406, "PRECONDITION_FAILED - inequivalent arg 'x-message-ttl'", channel => channel.QueueDeclareAsync(queue, true, false, false));
        await RefusedAsync(
            406, "PRECONDITION_FAILED - invalid arg", channel => channel.QueueDeclareAsync(arguments: Table("x-max-length", -1)));
        await RefusedAsync(
            406, "PRECONDITION_FAILED - invalid arg", channel => channel.QueueDeclareAsync(arguments: Table("x-message-ttl", "5")));
        await RefusedAsync(406, "PRECONDITION_FAILED - queue", channel => channel.QueueDeleteAsync(queue, ifUnused: true));
        await RefusedAsync(406, "PRECONDITION_FAILED - exchange", channel => channel.ExchangeDeleteAsync(Name("e"), ifUnused: true));
        Assert.True(Connection.IsOpen && Channel.IsOpen);
    }

    private Task UntilGoneAsync(Func<IChannel, Task> look) => Eventually.Until(
        async () =>
        {
            await using IChannel channel = await Connection.CreateChannelAsync();
            return await Record.ExceptionAsync(() => look(channel)) is OperationInterruptedException { ShutdownReason.ReplyCode: 404 };
        },
        "it was gone");
}
