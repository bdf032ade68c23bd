namespace Compatibility;

public sealed class DeadLetterScenarios(Server server) : Scenario(server)
{
    [Fact]
    public async Task A_queue_at_its_length_drops_its_oldest()
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync("q", [("x-max-length", 2), .. To(dead)]);

        await PublishAsync("", queue, "1", "2", "3", "4");

        Assert.Equal("3 4", await DrainAsync(queue));
        await UntilCountAsync(dead, 2);
        Assert.Equal($"1: maxlen x1 in {queue}", await TakeDeathsAsync(dead));
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public async Task A_message_expires_by_its_queue_or_by_its_own_time(bool byQueue)
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync("q", [("x-message-ttl", byQueue ? 50 : 600_000), .. To(dead)]);

        await Channel.BasicPublishAsync("", queue, false, new BasicProperties { Expiration = byQueue ? null : "50" }, "x"u8.ToArray());

        await UntilCountAsync(dead, 1);
        BasicGetResult letter = await Channel.BasicGetAsync(dead, autoAck: false);
        await Channel.BasicNackAsync(letter.DeliveryTag, false, requeue: true);
        Assert.Null(letter.BasicProperties.Expiration);
        Assert.Equal(byQueue ? null : "50", Deaths(letter)[0].TryGetValue("original-expiration", out object was) ? Text(was) : null);
        Assert.Equal(($"x: expired x1 in {queue}", ""), (await TakeDeathsAsync(dead), await DrainAsync(queue)));
    }

    [Fact]
    public async Task With_no_time_to_live_a_message_reaches_only_a_consumer_that_is_waiting()
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync("q", [("x-message-ttl", 0), .. To(dead)]);
        await PublishAsync("", queue, "missed");
        await UntilCountAsync(dead, 1);

        Recorder consumer = await ConsumeAsync(Channel, queue, autoAck: true);
        await PublishAsync("", queue, "seen");

        Assert.Equal("seen", await consumer.TakeAsync(1));
    }

    [Fact]
    public async Task A_rejected_message_keeps_its_key_and_tells_where_it_came_from()
    {
        string dead = await DeclareAsync("dead");
        await Channel.ExchangeDeclareAsync(Name("dlx"), ExchangeType.Direct);
        string queue = await DeclareAsync("q", ("x-dead-letter-exchange", Name("dlx")));
        await Channel.QueueBindAsync(dead, Name("dlx"), Name("key"));
        await Channel.QueueBindAsync(queue, "amq.direct", Name("key"));
        await PublishAsync("amq.direct", Name("key"), "x");

        await Channel.BasicRejectAsync((await Channel.BasicGetAsync(queue, false)).DeliveryTag, requeue: false);

        await UntilCountAsync(dead, 1);
        BasicGetResult letter = await Channel.BasicGetAsync(dead, true);
        IDictionary<string, object> death = Assert.Single(Deaths(letter));
        Assert.Equal((Name("dlx"), Name("key"), false), (letter.Exchange, letter.RoutingKey, letter.Redelivered));
        Assert.Equal(("amq.direct", Name("key")), (Text(death["exchange"]), Text(Assert.Single((List<object>)death["routing-keys"]))));
        Assert.IsType<AmqpTimestamp>(death["time"]);
        Assert.Equal(
            ("rejected", queue),
            (Text(letter.BasicProperties.Headers["x-first-death-reason"]), Text(letter.BasicProperties.Headers["x-first-death-queue"])));
    }

    [Fact]
    public async Task A_retry_loop_through_a_waiting_queue_counts_its_rounds()
    {
        string wait = await DeclareAsync("wait", [("x-message-ttl", 10), .. To(Name("work"))]);
        string work = await DeclareAsync("work", To(wait));
        await PublishAsync("", work, "x");

        for (int round = 0; round < 3; round++)
        {
            await Channel.BasicRejectAsync((await Channel.BasicGetAsync(work, false)).DeliveryTag, requeue: false);
            await UntilCountAsync(work, 1);
        }

        Assert.Equal($"x: expired x3 in {wait}, rejected x3 in {work}", await TakeDeathsAsync(work));
    }

    [Fact]
    public async Task A_circle_with_no_rejection_in_it_drops_the_message()
    {
        string queue = await DeclareAsync("q", [("x-max-length", 1), .. To(Name("q"))]);

        await PublishAsync("", queue, "1", "2");

        Assert.Equal("2", await DrainAsync(queue));
    }

    [Fact]
    public async Task A_message_that_comes_back_too_often_is_dead_lettered()
    {
        string dead = await DeclareAsync("dead");
        string queue = await DeclareAsync("q", [("x-queue-type", "quorum"), ("x-delivery-limit", 2), .. To(dead)]);
        await PublishAsync("", queue, "x");
        Recorder consumer = await ConsumeAsync(Channel, queue, autoAck: false);

        for (int delivery = 1; delivery <= 3; delivery++)
        {
            await consumer.TakeAsync(delivery);
            await Channel.BasicNackAsync((ulong)delivery, false, requeue: true);
        }

        await UntilCountAsync(dead, 1);
        Assert.Equal(("x x* x*", $"x: delivery_limit x1 in {queue}"), (await consumer.TakeAsync(3), await TakeDeathsAsync(dead)));
    }

    private static (string, object)[] To(string queue) => [("x-dead-letter-exchange", ""), ("x-dead-letter-routing-key", queue)];

    private static IDictionary<string, object>[] Deaths(BasicGetResult letter) =>
        [.. ((List<object>)letter.BasicProperties.Headers["x-death"]).Cast<IDictionary<string, object>>()];

    private async Task<string> TakeDeathsAsync(string queue)
    {
        BasicGetResult letter = await Channel.BasicGetAsync(queue, autoAck: true);
        return $"{Text(letter.Body)}: " + string.Join(
            ", ", Deaths(letter).Select(it => $"{Text(it["reason"])} x{(long)it["count"]} in {Text(it["queue"])}"));
    }
}
