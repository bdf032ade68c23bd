using HarakaMQ.Client.Api.RabbitMq;
using HarakaMQ.Client.Api.RabbitMq.Consumers;

namespace HarakaMQ.Client.Events;

/// <summary>
/// A blocking consumer that raises events. Messages wait until <see cref="Received"/> has a handler, so one may be attached late.
/// </summary>
public class EventingBasicConsumer(IModel model) : DefaultBasicConsumer(model), IEventingConsumer
{
    private readonly AwaitedEvent<EventHandler<BasicDeliverEventArgs>> _received = new();

    /// <summary>A message has come.</summary>
    public event EventHandler<BasicDeliverEventArgs> Received
    {
        add => _received.Add(value);
        remove => _received.Remove(value);
    }

    /// <summary>Consuming has begun.</summary>
    public event EventHandler<ConsumerEventArgs>? Registered;

    /// <summary>The program cancelled the consumer.</summary>
    public event EventHandler<ConsumerEventArgs>? Unregistered;

    /// <summary>The model has closed.</summary>
    public event EventHandler<ShutdownEventArgs>? Shutdown;

    Task IEventingConsumer.HandlerAttached => GetType() == typeof(EventingBasicConsumer) ? _received.Attached : Task.CompletedTask;

    /// <inheritdoc/>
    public override void HandleBasicConsumeOk(string consumerTag)
    {
        base.HandleBasicConsumeOk(consumerTag);
        Registered?.Invoke(this, new ConsumerEventArgs([consumerTag]));
    }

    /// <inheritdoc/>
    public override void HandleBasicDeliver(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IBasicProperties properties,
        ReadOnlyMemory<byte> body) =>
        _received.Handlers?.Invoke(
            this, new BasicDeliverEventArgs(consumerTag, deliveryTag, redelivered, exchange, routingKey, properties, body));

    /// <inheritdoc/>
    public override void HandleBasicCancelOk(string consumerTag)
    {
        base.HandleBasicCancelOk(consumerTag);
        Unregistered?.Invoke(this, new ConsumerEventArgs([consumerTag]));
    }

    /// <inheritdoc/>
    public override void HandleModelShutdown(object model, ShutdownEventArgs reason)
    {
        base.HandleModelShutdown(model, reason);
        Shutdown?.Invoke(this, reason);
    }
}
