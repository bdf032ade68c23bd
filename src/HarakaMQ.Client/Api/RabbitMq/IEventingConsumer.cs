namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>A consumer whose handler may be attached after consuming has begun. Its deliveries wait until then.</summary>
internal interface IEventingConsumer
{
    /// <summary>Complete while the consumer has a handler.</summary>
    Task HandlerAttached { get; }
}
