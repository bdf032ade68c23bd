using System.Text;

namespace Compatibility;

public sealed class QueueArgumentScenarios(Server server) : Scenario(server)
{
    [Fact]
    public async Task A_queue_that_expires_stays_while_it_is_consumed_and_goes_once_it_is_not()
    {
        await using IChannel reading = await Connection.CreateChannelAsync();
        string kept = await DeclareAsync("kept", (Headers.XExpires, 2000));
        await ConsumeAsync(reading, kept, autoAck: true);
        await Channel.ExchangeDeclareAsync(Name("e"), "fanout");
        await Channel.QueueBindAsync(await DeclareAsync("unused", (Headers.XExpires, 2000)), Name("e"), "");

        // Asking about the queue would count as a use.
        await Eventually.Until(
            async () => await Record.ExceptionAsync(
                async () => await Channel.BasicPublishAsync(Name("e"), "", true, new byte[1])) is PublishException,
            "the unused queue had gone");

        Assert.Equal(1u, await Channel.ConsumerCountAsync(kept));
        await RefusedAsync(406, "PRECONDITION_FAILED - invalid arg 'x-expires'", channel =>
            channel.QueueDeclareAsync(Name("bad"), true, false, false, new Dictionary<string, object> { [Headers.XExpires] = 0 }));
    }

    [Fact]
    public async Task A_limit_in_bytes_counts_bodies_and_dead_letters_the_oldest()
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync(
            "q", (Headers.XMaxLengthInBytes, 6), (Headers.XDeadLetterExchange, ""), (Headers.XDeadLetterRoutingKey, dead));

        await PublishAsync("", queue, "a", "bb", "ccc", "dd", "e");

        await UntilCountAsync(dead, 2);
        Assert.Equal(("ccc dd e", "a bb"), (await DrainAsync(queue), await DrainAsync(dead)));
    }

    [Theory]
    [InlineData("x-max-length", 2, "reject-publish", "")]
    [InlineData("x-max-length-bytes", 4, "reject-publish", "")]
    [InlineData("x-max-length", 2, "reject-publish-dlx", "cc")]
    public async Task A_full_queue_that_rejects_nacks_and_leaves_the_channel_open(
        string limit, int max, string overflow, string deadLetters)
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync(
            "q", (limit, max), (Headers.XOverflow, overflow), (Headers.XDeadLetterExchange, ""), (Headers.XDeadLetterRoutingKey, dead));
        await PublishAsync("", queue, "aa", "bb");

        var nack = await Assert.ThrowsAsync<PublishException>(() => PublishAsync("", queue, "cc"));
        await Channel.BasicGetAsync(queue, autoAck: true);
        await PublishAsync("", queue, "dd");

        await UntilCountAsync(dead, deadLetters == "" ? 0u : 1);
        Assert.Equal((false, "bb dd", deadLetters), (nack.IsReturn, await DrainAsync(queue), await DrainAsync(dead)));
    }

    [Fact]
    public async Task A_priority_queue_gives_the_highest_first_and_each_priority_in_order()
    {
        string queue = await DeclareAsync("q", (Headers.XMaxPriority, 5));

        foreach (string body in new[] { "0a", "3a", "9a", "5b", "0b", "3b" })
        {
            var properties = new BasicProperties { Priority = (byte)(body[0] - '0') };
            await Channel.BasicPublishAsync("", queue, false, properties, Encoding.UTF8.GetBytes(body));
        }

        Assert.Equal((6u, "9a 5b 3a 3b 0a 0b"), (await Channel.MessageCountAsync(queue), await DrainAsync(queue)));
    }

    [Fact]
    public async Task A_single_active_consumer_gets_all_until_it_goes_and_the_next_has_what_it_held()
    {
        string queue = await DeclareAsync("q", (Headers.XSingleActiveConsumer, true));
        IChannel firstChannel = await (await ConnectAsync()).CreateChannelAsync();
        Recorder first = await ConsumeAsync(firstChannel, queue, autoAck: false);
        Recorder second = await ConsumeAsync(Channel, queue, autoAck: true);

        await PublishAsync("", queue, "1", "2", "3");
        Assert.Equal("1 2 3", await first.TakeAsync(3));
        await firstChannel.BasicAckAsync(first.DeliveryTags[0], multiple: false);
        await firstChannel.CloseAsync();

        Assert.Equal("2* 3*", await second.TakeAsync(2));
    }

    [Fact]
    public async Task A_consumer_of_lower_priority_gets_only_what_the_higher_has_no_room_for()
    {
        string queue = await DeclareAsync("q");
        Recorder low = await ConsumeAsync(Channel, queue, autoAck: true);
        await using IChannel limited = await Connection.CreateChannelAsync();
        await limited.BasicQosAsync(0, 2, global: false);
        var high = new Recorder(limited);
        await limited.BasicConsumeAsync(
            queue, false, "", noLocal: true, exclusive: false, new Dictionary<string, object> { [Headers.XPriority] = 10 }, high.Consumer);

        await PublishAsync("", queue, "1", "2", "3", "4");

        Assert.Equal(("1 2", "3 4"), (await high.TakeAsync(2), await low.TakeAsync(2)));
    }

    [Fact]
    public async Task A_global_prefetch_count_holds_for_all_consumers_of_a_channel_and_can_be_raised()
    {
        (string one, string two) = (await DeclareAsync("1"), await DeclareAsync("2"));
        await PublishAsync("", one, "a", "b");
        await PublishAsync("", two, "c", "d", "e", "f");
        await using IChannel limited = await Connection.CreateChannelAsync();
        await limited.BasicQosAsync(0, 3, global: true);

        Recorder first = await ConsumeAsync(limited, one, autoAck: false);
        await first.TakeAsync(2);
        Recorder second = await ConsumeAsync(limited, two, autoAck: false);
        Assert.Equal(("c", 3u), (await second.TakeAsync(1), await Channel.MessageCountAsync(two)));
        await limited.BasicAckAsync(first.DeliveryTags[0], multiple: false);
        Assert.Equal(("c d", 2u), (await second.TakeAsync(2), await Channel.MessageCountAsync(two)));
        await limited.BasicQosAsync(0, 4, global: true);

        Assert.Equal(("c d e", 1u), (await second.TakeAsync(3), await Channel.MessageCountAsync(two)));
    }

    [Fact]
    public async Task Direct_reply_to_brings_an_answer_from_another_connection_with_no_queue_declared()
    {
        const string ReplyTo = "amq.rabbitmq.reply-to";
        string queue = await DeclareAsync("q");
        IChannel serving = await (await ConnectAsync()).CreateChannelAsync();
        var server = new AsyncEventingBasicConsumer(serving);
        server.ReceivedAsync += async (_, request) =>
            await serving.BasicPublishAsync("", request.BasicProperties.ReplyTo, Encoding.UTF8.GetBytes($"re:{Text(request.Body)}"));
        await serving.BasicConsumeAsync(queue, autoAck: true, server);
        Recorder replies = await ConsumeAsync(Channel, ReplyTo, autoAck: true);

        await Channel.BasicPublishAsync("", queue, false, new BasicProperties { ReplyTo = ReplyTo }, "hi"u8.ToArray());

        Assert.Equal("re:hi", await replies.TakeAsync(1));
        await RefusedAsync(406, "PRECONDITION_FAILED - reply consumer cannot acknowledge", it => ConsumeAsync(it, ReplyTo, autoAck: false));
        await RefusedAsync(406, "PRECONDITION_FAILED - fast reply consumer does not exist", async channel =>
        {
            await channel.BasicPublishAsync("", queue, false, new BasicProperties { ReplyTo = ReplyTo }, new byte[1]);
            await channel.QueueDeclarePassiveAsync(queue);
        });
    }
}
