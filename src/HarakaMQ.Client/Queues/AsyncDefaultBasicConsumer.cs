namespace HarakaMQ.Client;

/// <summary>
/// Is given a queue's messages, and told when its consuming begins and ends. A channel delivers one message at a time, unless
/// <see cref="CreateChannelOptions.ConsumerDispatchConcurrency"/> allows more.
/// </summary>
public interface IAsyncBasicConsumer
{
    /// <summary>The channel that it consumes on.</summary>
    IChannel? Channel { get; }

    /// <summary>Consuming has begun.</summary>
    Task HandleBasicConsumeOkAsync(string consumerTag, CancellationToken cancellationToken = default);

    /// <summary>A message has come. Its body stays valid after the call.</summary>
    Task HandleBasicDeliverAsync(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IReadOnlyBasicProperties properties,
        ReadOnlyMemory<byte> body, CancellationToken cancellationToken = default);

    /// <summary>The program cancelled the consumer.</summary>
    Task HandleBasicCancelOkAsync(string consumerTag, CancellationToken cancellationToken = default);

    /// <summary>The broker cancelled the consumer, because its queue was deleted.</summary>
    Task HandleBasicCancelAsync(string consumerTag, CancellationToken cancellationToken = default);

    /// <summary>The channel has closed.</summary>
    Task HandleChannelShutdownAsync(object channel, ShutdownEventArgs reason);
}

/// <summary>A consumer that keeps track of its tags and does nothing else. Override what you need.</summary>
public class AsyncDefaultBasicConsumer(IChannel channel) : IAsyncBasicConsumer
{
    private readonly TagSet _tags = new();

    /// <inheritdoc/>
    public IChannel Channel { get; } = channel;

    /// <summary>The tags under which it is consuming.</summary>
    public string[] ConsumerTags => _tags.ToArray();

    /// <summary>Whether it is consuming.</summary>
    public bool IsRunning => ConsumerTags.Length > 0;

    /// <summary>Why its channel closed, or null.</summary>
    public ShutdownEventArgs? ShutdownReason { get; private set; }

    /// <inheritdoc/>
    public virtual Task HandleBasicConsumeOkAsync(string consumerTag, CancellationToken cancellationToken = default)
    {
        _tags.Add(consumerTag);
        return Task.CompletedTask;
    }

    /// <inheritdoc/>
    public virtual Task HandleBasicDeliverAsync(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IReadOnlyBasicProperties properties,
        ReadOnlyMemory<byte> body, CancellationToken cancellationToken = default) => Task.CompletedTask;

    /// <inheritdoc/>
    public virtual Task HandleBasicCancelOkAsync(string consumerTag, CancellationToken cancellationToken = default) =>
        OnCancelAsync([consumerTag], cancellationToken);

    /// <inheritdoc/>
    public virtual Task HandleBasicCancelAsync(string consumerTag, CancellationToken cancellationToken = default) =>
        OnCancelAsync([consumerTag], cancellationToken);

    /// <inheritdoc/>
    public virtual Task HandleChannelShutdownAsync(object channel, ShutdownEventArgs reason)
    {
        ShutdownReason = reason;
        return OnCancelAsync(ConsumerTags);
    }

    /// <summary>Consuming under these tags has ended, for whatever reason.</summary>
    protected virtual Task OnCancelAsync(string[] consumerTags, CancellationToken cancellationToken = default)
    {
        _tags.Remove(consumerTags);
        return Task.CompletedTask;
    }
}

/// <summary>A consumer's tags. One consumer object may serve several channels at once.</summary>
internal sealed class TagSet
{
    private readonly HashSet<string> _tags = [];

    public string[] ToArray()
    {
        lock (_tags)
            return [.. _tags];
    }

    public void Add(string tag)
    {
        lock (_tags)
            _tags.Add(tag);
    }

    public void Remove(string[] tags)
    {
        lock (_tags)
            _tags.ExceptWith(tags);
    }
}
