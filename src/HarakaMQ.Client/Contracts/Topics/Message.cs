using HarakaMQ.Client.Contracts.Properties;

namespace HarakaMQ.Client;

/// <summary>A message that a subscription received.</summary>
/// <param name="topic">The topic that it was published to.</param>
/// <param name="body">Its bytes.</param>
/// <param name="redelivered">Whether it may have been handled before.</param>
/// <param name="retained">Whether it is a last value from before the subscription.</param>
public readonly struct Message(string topic, ReadOnlyMemory<byte> body, bool redelivered = false, bool retained = false)
{
    /// <summary>The topic that it was published to.</summary>
    public string Topic { get; internal init; } = topic;

    /// <summary>Its bytes. They stay valid, but share an array with their neighbours: copy a small body that you keep for long.</summary>
    public ReadOnlyMemory<byte> Body { get; } = body;

    /// <summary>Whether it was given out before without being acknowledged, so that a handler may already have seen it.</summary>
    public bool Redelivered { get; } = redelivered;

    /// <summary>Whether it is its topic's retained value, given because the subscription is new.</summary>
    public bool Retained { get; } = retained;

    /// <summary>Whether it comes from a tentative subscription, and so may not be committed yet, nor in its final order.</summary>
    public bool Tentative { get; init; }

    /// <inheritdoc cref="MessageOrigin.Id"/>
    public string Id => Origin.Id;

    /// <inheritdoc cref="MessageOrigin.Publisher"/>
    public string Publisher => Origin.Publisher;

    /// <inheritdoc cref="MessageOrigin.Timestamp"/>
    public DateTimeOffset Timestamp => Origin.Timestamp;

    /// <summary>Its headers, decoded anew at each call. Text comes as strings, also from the RabbitMQ calls.</summary>
    public IDictionary<string, object?> Headers => TopicHeaders.FromWire(ReadProperties().Headers);

    /// <summary>The content type that its publisher gave, or null.</summary>
    public string? ContentType => ReadProperties().ContentType;

    internal MessageOrigin Origin { get; init; }

    internal byte[]? Properties { get; init; }

    internal bool IsAtMostOnce { get; init; }

    internal BasicProperties ReadProperties() => PropertiesCodec.Read(Properties ?? [], history: null, out _);
}
