namespace Compatibility;

public sealed class ConsumerScenarios(Server server) : Scenario(server)
{
    [Fact]
    public async Task Competing_consumers_take_turns()
    {
        string queue = await DeclareAsync("q");
        Recorder first = await ConsumeAsync(await (await ConnectAsync()).CreateChannelAsync(), queue, autoAck: true);
        Recorder second = await ConsumeAsync(await (await ConnectAsync()).CreateChannelAsync(), queue, autoAck: true);

        await PublishAsync("", queue, "1", "2", "3", "4", "5", "6");

        Assert.Equal(("1 3 5", "2 4 6"), (await first.TakeAsync(3), await second.TakeAsync(3)));
    }

    [Fact]
    public async Task Prefetch_holds_messages_back_until_an_ack_makes_room()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2", "3", "4", "5", "6");
        await Channel.BasicQosAsync(0, 2, false);
        Recorder consumer = await ConsumeAsync(Channel, queue, autoAck: false);
        Assert.Equal(("1 2", 4u), (await consumer.TakeAsync(2), await Channel.MessageCountAsync(queue)));

        await Channel.BasicAckAsync(2, multiple: false);
        Assert.Equal(("1 2 3", 3u), (await consumer.TakeAsync(3), await Channel.MessageCountAsync(queue)));
        await Channel.BasicAckAsync(3, multiple: true);

        Assert.Equal(("1 2 3 4 5", 1u), (await consumer.TakeAsync(5), await Channel.MessageCountAsync(queue)));
        Assert.Equal([1, 2, 3, 4, 5], consumer.DeliveryTags);
    }

    [Fact]
    public async Task Requeued_messages_keep_their_places_and_rejected_ones_go()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2", "3", "4", "5");
        for (uint left = 4; left > 0; left--)
            Assert.Equal(left, (await Channel.BasicGetAsync(queue, autoAck: false)).MessageCount);

        await Channel.BasicRejectAsync(4, requeue: true);
        await Channel.BasicRejectAsync(2, requeue: false);
        await Channel.BasicNackAsync(3, multiple: true, requeue: true);

        Assert.Equal("1* 3* 4* 5", await DrainAsync(queue));
    }

    [Fact]
    public async Task Closing_a_channel_returns_what_it_had_not_acknowledged()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2", "3");
        IChannel channel = await Connection.CreateChannelAsync();
        await channel.BasicGetAsync(queue, autoAck: false);
        Recorder consumer = await ConsumeAsync(channel, queue, autoAck: false);
        var told = new TaskCompletionSource<ShutdownEventArgs>(TaskCreationOptions.RunContinuationsAsynchronously);
        consumer.Consumer.ShutdownAsync += async (_, reason) => told.TrySetResult(reason);
        await consumer.TakeAsync(2);
        await channel.BasicAckAsync(2, multiple: false);

        await channel.CloseAsync();

        await UntilCountAsync(queue, 2);
        Assert.Equal("1* 3*", await DrainAsync(queue));
        Assert.Equal((200, ShutdownInitiator.Application), ((await told.Task.InTime()).ReplyCode, channel.CloseReason.Initiator));
    }

    [Fact]
    public async Task A_cancelled_consumer_gets_no_more_and_can_still_acknowledge()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2");
        IChannel channel = await Connection.CreateChannelAsync();
        Recorder consumer = await ConsumeAsync(channel, queue, autoAck: false);
        await consumer.TakeAsync(2);

        await channel.BasicCancelAsync(consumer.Tag);
        await PublishAsync("", queue, "3");
        await channel.BasicAckAsync(1, multiple: false);

        Assert.Equal("3", await DrainAsync(queue));
        await Eventually.Until(() => !consumer.Consumer.IsRunning, "it was told");
        await channel.CloseAsync();
        await UntilCountAsync(queue, 1);
        Assert.Equal("2*", await DrainAsync(queue));
    }

    [Fact]
    public async Task Deleting_a_queue_cancels_its_consumers()
    {
        string queue = await DeclareAsync("q");
        IChannel channel = await (await ConnectAsync()).CreateChannelAsync();
        Recorder consumer = await ConsumeAsync(channel, queue, autoAck: true);
        var cancelled = new TaskCompletionSource<string[]>(TaskCreationOptions.RunContinuationsAsynchronously);
        consumer.Consumer.UnregisteredAsync += async (_, ended) => cancelled.TrySetResult(ended.ConsumerTags);

        await Channel.QueueDeleteAsync(queue);

        Assert.Equal([consumer.Tag], await cancelled.Task.InTime());
        Assert.True(channel.IsOpen);
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public async Task What_was_delivered_is_still_handled_after_its_queue_has_gone(bool byCancel)
    {
        IChannel channel = await Connection.CreateChannelAsync();
        string queue = await Channel.QueueDeclareAsync();
        await PublishAsync("", queue, "1", "2", "3");
        var recorder = new Recorder(channel);
        var proceed = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        recorder.Consumer.ReceivedAsync += (_, _) => proceed.Task;
        string tag = await channel.BasicConsumeAsync(queue, autoAck: true, recorder.Consumer);
        await recorder.TakeAsync(1);
        await UntilCountAsync(queue, 0);

        await (byCancel ? channel.BasicCancelAsync(tag, noWait: true) : Channel.QueueDeleteAsync(queue, ifEmpty: true));
        proceed.SetResult();

        Assert.Equal("1 2 3", await recorder.TakeAsync(3));
    }

    [Fact]
    public async Task A_quorum_queue_counts_deliveries_in_a_header()
    {
        string queue = await DeclareAsync("q", ("x-queue-type", "quorum"));
        await PublishAsync("", queue, "x");

        await Channel.BasicNackAsync((await Channel.BasicGetAsync(queue, false)).DeliveryTag, false, requeue: true);
        await UntilCountAsync(queue, 1);

        Assert.Equal(1L, (await Channel.BasicGetAsync(queue, true)).BasicProperties.Headers["x-delivery-count"]);
    }

    [Fact]
    public async Task Acknowledging_twice_closes_the_channel()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1");
        IChannel channel = await Connection.CreateChannelAsync();
        var closed = new TaskCompletionSource<ShutdownEventArgs>(TaskCreationOptions.RunContinuationsAsynchronously);
        channel.ChannelShutdownAsync += async (_, reason) => closed.TrySetResult(reason);
        await channel.BasicGetAsync(queue, autoAck: false);

        await channel.BasicAckAsync(1, false);
        await channel.BasicAckAsync(1, false);

        Assert.StartsWith("PRECONDITION_FAILED - unknown delivery tag 1", (await closed.Task.InTime()).ReplyText);
    }

    [Fact]
    public async Task A_handler_that_throws_is_reported_and_the_next_message_comes()
    {
        string queue = await DeclareAsync("q");
        var reported = new TaskCompletionSource<Exception>(TaskCreationOptions.RunContinuationsAsynchronously);
        Channel.CallbackExceptionAsync += async (_, failure) => reported.TrySetResult(failure.Exception);
        Recorder consumer = await ConsumeAsync(Channel, queue, autoAck: true);
        consumer.Consumer.ReceivedAsync += (_, _) => throw new FormatException("bad");

        await PublishAsync("", queue, "1", "2");

        Assert.Equal(("1 2", "bad"), (await consumer.TakeAsync(2), (await reported.Task.InTime()).Message));
    }

    [Fact]
    public async Task A_handler_may_declare_publish_acknowledge_and_cancel()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2");
        await Channel.BasicQosAsync(0, 1, false);
        var consumer = new AsyncEventingBasicConsumer(Channel);
        var done = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        consumer.ReceivedAsync += async (_, delivery) =>
        {
            await PublishAsync("", await DeclareAsync("replies"), "re:" + Text(delivery.Body));
            await Channel.BasicCancelAsync(delivery.ConsumerTag);
            await Channel.BasicAckAsync(delivery.DeliveryTag, false);
            done.SetResult();
        };

        await Channel.BasicConsumeAsync(queue, autoAck: false, consumer);
        await done.Task.InTime();

        Assert.Equal(("re:1", "2"), (await DrainAsync(Name("replies")), await DrainAsync(queue)));
    }

    [Fact]
    public async Task With_dispatch_concurrency_handlers_overlap()
    {
        string queue = await DeclareAsync("q");
        await PublishAsync("", queue, "1", "2", "3");
        IChannel channel = await Connection.CreateChannelAsync(new CreateChannelOptions(false, false, consumerDispatchConcurrency: 3));
        var all = new TaskCompletionSource<int>(TaskCreationOptions.RunContinuationsAsynchronously);
        int entered = 0;
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += (_, _) =>
            Interlocked.Increment(ref entered) is 3 and var count ? Task.FromResult(all.TrySetResult(count)) : all.Task;

        await channel.BasicConsumeAsync(queue, autoAck: true, consumer);

        Assert.Equal(3, await all.Task.InTime());
    }
}
