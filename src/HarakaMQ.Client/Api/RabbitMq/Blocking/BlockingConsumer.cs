using HarakaMQ.Client.Runtime;

namespace HarakaMQ.Client.Api.RabbitMq.Blocking;

/// <summary>Lets a channel call an <see cref="IBasicConsumer"/>.</summary>
internal sealed class BlockingConsumer(IModel model, IBasicConsumer consumer) : IAsyncBasicConsumer, IEventingConsumer
{
    public IChannel Channel => Model.ChannelOf(model);

    public Task HandlerAttached => (consumer as IEventingConsumer)?.HandlerAttached ?? Task.CompletedTask;

    public Task HandleBasicConsumeOkAsync(string consumerTag, CancellationToken cancellationToken) =>
        BlockingHandler.Run(() => consumer.HandleBasicConsumeOk(consumerTag));

    public Task HandleBasicDeliverAsync(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IReadOnlyBasicProperties properties,
        ReadOnlyMemory<byte> body, CancellationToken cancellationToken)
    {
        consumer.HandleBasicDeliver(consumerTag, deliveryTag, redelivered, exchange, routingKey, (IBasicProperties)properties, body);
        return Task.CompletedTask;
    }

    public Task HandleBasicCancelOkAsync(string consumerTag, CancellationToken cancellationToken) =>
        BlockingHandler.Run(() => consumer.HandleBasicCancelOk(consumerTag));

    public Task HandleBasicCancelAsync(string consumerTag, CancellationToken cancellationToken) =>
        BlockingHandler.Run(() => consumer.HandleBasicCancel(consumerTag));

    public Task HandleChannelShutdownAsync(object channel, ShutdownEventArgs reason) =>
        BlockingHandler.Run(() => consumer.HandleModelShutdown(model, reason));
}
