using System.Collections.Concurrent;
using MassTransit;
using Haraka = HarakaMQ.Client;

namespace Compatibility;

public sealed class MassTransitTests : Site
{
    private readonly ConcurrentQueue<string> _seen = new();

    [Fact]
    public async Task Publishing_a_request_a_retry_and_the_error_queue()
    {
        IBusControl bus = await StartBusAsync(rabbit => rabbit.ReceiveEndpoint("orders", endpoint =>
        {
            endpoint.ConcurrentMessageLimit = 1;
            endpoint.UseMessageRetry(retry => retry.Immediate(2));
            endpoint.Handler<Ask>(context => context.RespondAsync(new Answer(2 * context.Message.Number)));
            endpoint.Handler<Order>(async context =>
            {
                _seen.Enqueue(context.Message.Item);
                if (context.Message.Item == "bad" || (context.Message.Item == "flaky" && context.GetRetryAttempt() == 0))
                    throw new InvalidOperationException("Out of stock.");
            });
        }));

        foreach (string item in new[] { "good", "flaky", "bad" })
            await bus.Publish(new Order(item));
        Response<Answer> answer = await bus.Request<Ask, Answer>(new Ask(21), timeout: Eventually.Limit);

        Assert.Equal(42, answer.Message.Number);
        Assert.Contains("\"bad\"", await TakeAsync("orders_error"));
        await Eventually.Until(() => _seen.Count == 6, "every attempt was made");
        Assert.Equal("bad bad bad flaky flaky good", string.Join(' ', _seen.Order()));
        await bus.StopAsync();
    }

    [Fact]
    public async Task What_a_device_saved_offline_reaches_a_consumer_once_and_in_order()
    {
        string[] items = [.. Enumerable.Range(0, 100).Select(number => $"item-{number}")];
        var device =
            new Haraka.ConnectionFactory { HostName = "127.0.0.1", Port = Port, DataDirectory = Path.Combine(Folder.FullName, "device") };
        await using Haraka.IConnection connection = await device.CreateConnectionAsync();
        Haraka.IChannel channel = await connection.CreateChannelAsync();
        await connection.SuspendAsync();
        foreach (string item in items)
            await Haraka.JsonExtensions.PublishJsonAsync(channel, "shops.7.order", new Order(item));
        Assert.Equal(items.Length, connection.UnconfirmedCount);

        IBusControl bus = await StartBusAsync(rabbit => rabbit.ReceiveEndpoint("shop-orders", endpoint =>
        {
            endpoint.PrefetchCount = 1;
            endpoint.UseRawJsonDeserializer(RawSerializerOptions.AnyMessageType, isDefault: true);
            endpoint.Bind("amq.topic", binding => (binding.ExchangeType, binding.RoutingKey) = ("topic", "shops.*.order"));
            endpoint.Handler<Order>(async context => _seen.Enqueue(context.Message.Item));
        }));
        await connection.ResumeAsync();

        await Eventually.Until(() => _seen.Count >= items.Length, "all had come");
        await bus.StopAsync();
        Assert.Equal(items, _seen);
    }

    private async Task<IBusControl> StartBusAsync(Action<IRabbitMqBusFactoryConfigurator> configure)
    {
        IBusControl bus = Bus.Factory.CreateUsingRabbitMq(rabbit =>
        {
            rabbit.Host(new Uri($"rabbitmq://127.0.0.1:{Port}"));
            configure(rabbit);
        });
        await bus.StartAsync(Eventually.Limit);
        return bus;
    }
}
