using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Client;

public sealed class ChannelTests
{
    [Fact]
    public async Task A_program_gets_its_own_message_with_topic_and_body()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("kitchen-sensor");
        var received = new TaskCompletionSource<Message>(TaskCreationOptions.RunContinuationsAsynchronously);

        await channel.SubscribeAsync("sensors.*.temp", message => received.SetResult(message));
        await channel.PublishAsync("sensors.kitchen.humidity", "40");
        await channel.PublishAsync("sensors.kitchen.temp", "21.5");
        await channel.WaitForConfirmsAsync();

        Message message = await received.Task.InTime();
        Assert.Equal(("sensors.kitchen.temp", "21.5", false), (message.Topic, message.Text(), message.Redelivered));
        Assert.Equal((0, true), (connection.UnconfirmedCount, connection.IsOnline));
    }

    [Fact]
    public async Task Bodies_from_empty_to_the_limit_arrive_whole_and_a_larger_one_is_refused()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        byte[] largest = new byte[16 * 1024 * 1024];
        new Random(1).NextBytes(largest);
        Queue<byte[]> bodies = new([[], [1], largest, [], [2]]);
        IMessageStream stream = await channel.SubscribeAsync("a");

        var error = await Assert.ThrowsAsync<ArgumentException>(async () => await channel.PublishAsync("a", new byte[largest.Length + 1]));
        foreach (byte[] body in bodies)
            await channel.PublishAsync("a", body);

        Assert.Contains("the limit is 16 MiB", error.Message);
        using var limit = new CancellationTokenSource(Eventually.Limit);
        await foreach (Message message in stream.WithCancellation(limit.Token))
        {
            Assert.True(message.Body.Span.SequenceEqual(bodies.Dequeue()));
            if (bodies.Count == 0)
                break;
        }
    }

    [Fact]
    public async Task Bad_names_are_refused_and_nothing_is_saved()
    {
        await using var rig = new EmbeddedRig();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("a");

        Assert.Contains(
            "wildcard", (await Assert.ThrowsAsync<ArgumentException>(async () => await channel.PublishAsync("a.*", "x"))).Message);
        Assert.Contains("'a.*.b'", (await Assert.ThrowsAsync<ArgumentException>(() => channel.SubscribeAsync("a/+/b"))).Message);
        Assert.Equal(0, connection.UnconfirmedCount);
    }

    [Fact]
    public async Task A_durable_subscription_collects_messages_until_it_is_ended()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel publisher) = await rig.ConnectAsync("publisher");
        (IConnection first, IChannel channel) = await rig.ConnectAsync("reader");
        await Mailbox.SubscribeAsync(channel, "kept");
        await Mailbox.SubscribeAsync(channel, "ended");
        await first.DisposeAsync();
        await publisher.PublishAsync("kept", "while away");
        await publisher.PublishAsync("ended", "discarded");
        await publisher.WaitForConfirmsAsync();

        (_, channel) = await rig.ConnectAsync("reader");
        await channel.UnsubscribeAsync("ended");
        Mailbox kept = await Mailbox.SubscribeAsync(channel, "kept");
        Mailbox renewed = await Mailbox.SubscribeAsync(channel, "ended");
        await publisher.PublishAsync("ended", "new");

        Assert.Equal(["while away"], await kept.TakeAsync(1));
        Assert.Equal(["new"], await renewed.TakeAsync(1));
        await Assert.ThrowsAsync<InvalidOperationException>(() => channel.SubscribeAsync("kept"));
    }

    [Theory]
    [InlineData(true, "3", false)]
    [InlineData(false, "2", true)]
    public async Task Leaving_a_loop_acknowledges_only_when_asked(bool acknowledge, string next, bool sameAgain)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync("reader");
        IMessageStream stream = await channel.SubscribeAsync("a");
        foreach (string body in new[] { "1", "2", "3" })
            await channel.PublishAsync("a", body);

        await foreach (Message message in stream)
        {
            if (message.Text() != "2")
                continue;
            if (acknowledge)
                stream.Acknowledge();
            break;
        }

        Message following = await (await channel.SubscribeAsync("a")).FirstAsync().AsTask().InTime();
        Assert.Equal(next, following.Text());
        Assert.True(following.Redelivered || !sameAgain);
    }

    [Fact]
    public async Task A_handler_that_throws_is_reported_and_gets_the_message_again_in_its_place()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("reader");
        var reported = new TaskCompletionSource<Exception>(TaskCreationOptions.RunContinuationsAsynchronously);
        connection.CallbackExceptionAsync += (_, failure) => Task.FromResult(reported.TrySetResult(failure.Exception));
        Mailbox echoes = await Mailbox.SubscribeAsync(channel, "echo");
        await channel.SubscribeAsync("work", async message =>
        {
            await channel.PublishAsync("echo", message.Body);
            if (message.Text() == "1" && !message.Redelivered)
                throw new InvalidOperationException("not yet");
        });

        await channel.PublishAsync("work", "1");
        await channel.PublishAsync("work", "2");

        Assert.Equal(["1", "1", "2"], await echoes.TakeAsync(3));
        Assert.Equal("not yet", (await reported.Task.InTime()).Message);
    }

    [Fact]
    public async Task A_handler_may_close_its_own_channel()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync("reader", factory => factory.CloseTimeout = TimeSpan.FromDays(1));
        await channel.SubscribeAsync("a", _ => channel.CloseAsync());

        await channel.PublishAsync("a", "stop");

        await Eventually.Until(() => !channel.IsOpen, "the channel closed");
        await Assert.ThrowsAsync<AlreadyClosedException>(async () => await channel.PublishAsync("a", "late"));
    }

    [Fact]
    public async Task Threads_that_share_a_channel_each_keep_their_order()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync("shared");
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "#");

        await Task.WhenAll(Enumerable.Range(0, 4).Select(thread => Task.Run(async () =>
        {
            for (int number = 0; number < 20_000; number++)
                await channel.PublishAsync($"thread.{thread}", $"{thread}:{number}");
        })));

        Assert.All((await mailbox.TakeAsync(80_000)).GroupBy(body => body[0]), thread =>
            Assert.Equal(Enumerable.Range(0, 20_000).Select(number => $"{thread.Key}:{number}"), thread));
    }
}
