namespace HarakaMQ.Client;

/// <summary>What declaring a queue found.</summary>
public sealed class QueueDeclareOk(string queueName, uint messageCount, uint consumerCount)
{
    /// <summary>The queue's name, which was made up if none was given.</summary>
    public string QueueName { get; } = queueName;

    /// <summary>How many messages are ready, not counting unacknowledged ones.</summary>
    public uint MessageCount { get; } = messageCount;

    /// <summary>How many consumers it has.</summary>
    public uint ConsumerCount { get; } = consumerCount;

    /// <summary>The queue's name.</summary>
    public static implicit operator string(QueueDeclareOk declareOk) => declareOk.QueueName;
}

/// <summary>A message that was fetched with <see cref="IChannel.BasicGetAsync"/>.</summary>
public sealed class BasicGetResult(
    ulong deliveryTag, bool redelivered, string exchange, string routingKey, uint messageCount, IReadOnlyBasicProperties basicProperties,
    ReadOnlyMemory<byte> body)
{
    /// <summary>Names the message in an ack on the same channel.</summary>
    public ulong DeliveryTag { get; } = deliveryTag;

    /// <summary>Whether it may have been handled before.</summary>
    public bool Redelivered { get; } = redelivered;

    /// <summary>The exchange that it was published to.</summary>
    public string Exchange { get; } = exchange;

    /// <summary>The key that it was published with.</summary>
    public string RoutingKey { get; } = routingKey;

    /// <summary>How many messages are still ready in the queue.</summary>
    public uint MessageCount { get; } = messageCount;

    /// <summary>Its properties.</summary>
    public IBasicProperties BasicProperties { get; } = basicProperties as IBasicProperties ?? new BasicProperties(basicProperties);

    /// <summary>Its bytes.</summary>
    public ReadOnlyMemory<byte> Body { get; } = body;
}
