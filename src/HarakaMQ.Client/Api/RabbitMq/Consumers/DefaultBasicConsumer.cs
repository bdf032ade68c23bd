using HarakaMQ.Client.Api.RabbitMq.Consumers;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Client;

#pragma warning disable CS1591 // Each member is that of IAsyncBasicConsumer or AsyncDefaultBasicConsumer, which has the comment.

/// <summary>A blocking consumer that keeps track of its tags and does nothing else. Override what you need.</summary>
public class DefaultBasicConsumer(IModel model) : IBasicConsumer
{
    private readonly TagSet _tags = new();

    public DefaultBasicConsumer()
        : this(null!)
    {
    }

    /// <summary>Consuming has ended, for whatever reason.</summary>
    public event EventHandler<ConsumerEventArgs>? ConsumerCancelled;

    public IModel Model { get; set; } = model;

    public string[] ConsumerTags => _tags.ToArray();

    public bool IsRunning => ConsumerTags.Length > 0;

    public ShutdownEventArgs? ShutdownReason { get; private set; }

    public virtual void HandleBasicConsumeOk(string consumerTag) => _tags.Add(consumerTag);

    public virtual void HandleBasicDeliver(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IBasicProperties properties,
        ReadOnlyMemory<byte> body)
    {
    }

    public virtual void HandleBasicCancelOk(string consumerTag) => OnCancel(consumerTag);

    public virtual void HandleBasicCancel(string consumerTag) => OnCancel(consumerTag);

    public virtual void HandleModelShutdown(object model, ShutdownEventArgs reason)
    {
        ShutdownReason = reason;
        OnCancel(ConsumerTags);
    }

    public virtual void OnCancel(params string[] consumerTags)
    {
        _tags.Remove(consumerTags);
        ConsumerCancelled?.Invoke(this, new ConsumerEventArgs(consumerTags));
    }
}
