using HarakaMQ.Client;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Load;

/// <summary>Checks each reading that arrives, and prints <c>got PUBLISHER NUMBER</c>, with <c>again</c> if it is redelivered.</summary>
internal sealed class Receiver(IChannel channel)
{
    public Task SubscribeAsync(string filter) =>
        channel.SubscribeAsync(filter, message => Print(Reading.Parse(message.Topic, message.Body.Span), message.Redelivered));

    /// <summary>Declares a queue of all readings, whose rejected messages go through an exchange to the queue <c>rejected</c>.</summary>
    public async Task DeclareAsync(string queue)
    {
        await channel.ExchangeDeclareAsync("rejects", "fanout", durable: true, autoDelete: false);
        await channel.QueueDeclareAsync("rejected", durable: true, exclusive: false, autoDelete: false);
        await channel.QueueBindAsync("rejected", "rejects", "");

        var arguments = new Dictionary<string, object?> { ["x-dead-letter-exchange"] = "rejects" };
        await channel.QueueDeclareAsync(queue, durable: true, exclusive: false, autoDelete: false, arguments);
        await channel.QueueBindAsync(queue, "amq.topic", "fleet.#");
    }

    public async Task ConsumeAsync(string queue)
    {
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, delivery) =>
        {
            Reading reading = Reading.Parse(delivery.RoutingKey, delivery.Body.Span);
            reading.Check(delivery.BasicProperties);
            await channel.BasicAckAsync(delivery.DeliveryTag, multiple: false);
            Print(reading, delivery.Redelivered);
        };
        await channel.BasicQosAsync(prefetchSize: 0, prefetchCount: 500, global: false);
        await channel.BasicConsumeAsync(queue, autoAck: false, consumer);
    }

    /// <summary>Takes messages from the head of a queue, and rejects them or leaves them unacknowledged.</summary>
    public async Task TakeAsync(string queue, int count, bool rejects)
    {
        for (int taken = 0; taken < count; taken++)
        {
            BasicGetResult message = await channel.BasicGetAsync(queue, autoAck: false)
                ?? throw new InvalidDataException($"The queue '{queue}' had only {taken} of {count} messages.");
            if (rejects)
                await channel.BasicRejectAsync(message.DeliveryTag, requeue: false);
        }
    }

    private static void Print(Reading reading, bool isRedelivered) => Console.WriteLine($"got {reading}{(isRedelivered ? " again" : "")}");
}
