namespace HarakaMQ.Client;

#pragma warning disable CS1591 // Each member is that of IAsyncBasicConsumer, which has the comment.

/// <summary>A consumer with the blocking calls of RabbitMQ.Client 6.</summary>
public interface IBasicConsumer
{
    IModel? Model { get; }

    void HandleBasicConsumeOk(string consumerTag);

    void HandleBasicDeliver(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IBasicProperties properties,
        ReadOnlyMemory<byte> body);

    void HandleBasicCancelOk(string consumerTag);

    void HandleBasicCancel(string consumerTag);

    void HandleModelShutdown(object model, ShutdownEventArgs reason);
}
