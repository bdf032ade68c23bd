namespace HarakaMQ.Client.Events;

/// <summary>A message for a consumer.</summary>
public sealed class BasicDeliverEventArgs(
    string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IReadOnlyBasicProperties properties,
    ReadOnlyMemory<byte> body, CancellationToken cancellationToken = default) : AsyncEventArgs(cancellationToken)
{
    /// <summary>The consumer that it is for.</summary>
    public string ConsumerTag { get; } = consumerTag;

    /// <summary>Names the message in an ack on the same channel. It stays good across reconnects and broker restarts.</summary>
    public ulong DeliveryTag { get; } = deliveryTag;

    /// <summary>Whether it may have been handled before.</summary>
    public bool Redelivered { get; } = redelivered;

    /// <summary>The exchange that it was published to.</summary>
    public string Exchange { get; } = exchange;

    /// <summary>The key that it was published with.</summary>
    public string RoutingKey { get; } = routingKey;

    /// <summary>Its properties.</summary>
    public IBasicProperties BasicProperties { get; } = properties as IBasicProperties ?? new BasicProperties(properties);

    /// <summary>Its bytes, which stay valid after the handler.</summary>
    public ReadOnlyMemory<byte> Body { get; } = body;
}

/// <summary>A mandatory message that no queue took.</summary>
public sealed class BasicReturnEventArgs(
    ushort replyCode, string replyText, string exchange, string routingKey, IReadOnlyBasicProperties basicProperties,
    ReadOnlyMemory<byte> body)
    : AsyncEventArgs
{
    /// <summary>312.</summary>
    public ushort ReplyCode { get; } = replyCode;

    /// <summary><c>NO_ROUTE</c>.</summary>
    public string ReplyText { get; } = replyText;

    /// <summary>The exchange that it was published to.</summary>
    public string Exchange { get; } = exchange;

    /// <summary>The key that it was published with.</summary>
    public string RoutingKey { get; } = routingKey;

    /// <summary>Its properties.</summary>
    public IBasicProperties BasicProperties { get; } = basicProperties as IBasicProperties ?? new BasicProperties(basicProperties);

    /// <summary>Its bytes.</summary>
    public ReadOnlyMemory<byte> Body { get; } = body;
}

/// <summary>Publishes were confirmed.</summary>
public sealed class BasicAckEventArgs(ulong deliveryTag, bool multiple) : AsyncEventArgs
{
    /// <summary>The sequence number of the publish.</summary>
    public ulong DeliveryTag { get; } = deliveryTag;

    /// <summary>Whether all earlier ones are confirmed with it.</summary>
    public bool Multiple { get; } = multiple;
}

/// <summary>A publish was refused, or publishes were dropped from a full outbox.</summary>
public sealed class BasicNackEventArgs(ulong deliveryTag, bool multiple, bool requeue) : AsyncEventArgs
{
    /// <summary>The sequence number of the publish.</summary>
    public ulong DeliveryTag { get; } = deliveryTag;

    /// <summary>Whether all earlier unconfirmed ones were dropped with it.</summary>
    public bool Multiple { get; } = multiple;

    /// <summary>Always false.</summary>
    public bool Requeue { get; } = requeue;
}

/// <summary>A consumer began or ended.</summary>
public sealed class ConsumerEventArgs(string[] consumerTags, CancellationToken cancellationToken = default)
    : AsyncEventArgs(cancellationToken)
{
    /// <summary>The tags concerned.</summary>
    public string[] ConsumerTags { get; } = consumerTags;
}
