using HarakaMQ.Client.Events;

namespace HarakaMQ.Client.Blocking;

/// <summary>Lets a channel call an <see cref="IBasicConsumer"/>.</summary>
internal sealed class BlockingConsumer(IModel model, IBasicConsumer consumer) : IAsyncBasicConsumer
{
    public IChannel Channel => Model.ChannelOf(model);

    public Task HandlerAttached => (consumer as EventingBasicConsumer)?.HandlerAttached ?? Task.CompletedTask;

    /// <summary>Runs a blocking handler as an asynchronous one.</summary>
    public static Task Run(Action handler)
    {
        handler();
        return Task.CompletedTask;
    }

    public Task HandleBasicConsumeOkAsync(string consumerTag, CancellationToken cancellationToken) =>
        Run(() => consumer.HandleBasicConsumeOk(consumerTag));

    public Task HandleBasicDeliverAsync(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IReadOnlyBasicProperties properties,
        ReadOnlyMemory<byte> body, CancellationToken cancellationToken)
    {
        consumer.HandleBasicDeliver(consumerTag, deliveryTag, redelivered, exchange, routingKey, (IBasicProperties)properties, body);
        return Task.CompletedTask;
    }

    public Task HandleBasicCancelOkAsync(string consumerTag, CancellationToken cancellationToken) =>
        Run(() => consumer.HandleBasicCancelOk(consumerTag));

    public Task HandleBasicCancelAsync(string consumerTag, CancellationToken cancellationToken) =>
        Run(() => consumer.HandleBasicCancel(consumerTag));

    public Task HandleChannelShutdownAsync(object channel, ShutdownEventArgs reason) =>
        Run(() => consumer.HandleModelShutdown(model, reason));
}
