using System.Collections.Concurrent;
using EasyNetQ;
using Microsoft.Extensions.DependencyInjection;

namespace Compatibility;

public sealed class EasyNetQTests : Site
{
    [Fact]
    public async Task Publishing_a_request_a_retry_and_the_error_queue()
    {
        var services = new ServiceCollection();
        services.AddEasyNetQ($"host=127.0.0.1:{Port};publisherConfirms=true;timeout={Eventually.Limit.TotalSeconds}").UseSystemTextJson();
        await using ServiceProvider provider = services.BuildServiceProvider();
        var bus = provider.GetRequiredService<IBus>();
        ConcurrentQueue<string> seen = [];
        await bus.Rpc.RespondAsync<Ask, Answer>(ask => new Answer(2 * ask.Number));

        // The scheduler retries through a queue with a time to live and a dead-letter exchange.
        await bus.PubSub.SubscribeAsync<Order>("orders", async order =>
        {
            seen.Enqueue(order.Item);
            if (order.Item == "bad")
                throw new InvalidOperationException("Out of stock.");
            if (order.Item == "flaky" && seen.Count(item => item == "flaky") == 1)
                await bus.Scheduler.FuturePublishAsync(order, TimeSpan.FromMilliseconds(100));
        });

        foreach (string item in new[] { "good", "flaky", "bad" })
            await bus.PubSub.PublishAsync(new Order(item));
        Answer answer = await bus.Rpc.RequestAsync<Ask, Answer>(new Ask(21));

        Assert.Equal(42, answer.Number);
        Assert.Contains("Out of stock.", await TakeAsync("EasyNetQ_Default_Error_Queue"));
        await Eventually.Until(() => seen.Count == 4, "the retry had come");
        Assert.Equal("bad flaky flaky good", string.Join(' ', seen.Order()));
    }
}
