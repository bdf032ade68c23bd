namespace HarakaMQ.Client;

/// <summary>A message that the broker publishes for a client that goes silent, or starts again, without having closed.</summary>
public sealed class LastWill(string topic, ReadOnlyMemory<byte> body, PublishOptions options = default)
{
    /// <summary>Where it is published.</summary>
    public string Topic { get; } = topic;

    /// <summary>At most 64 KiB.</summary>
    public ReadOnlyMemory<byte> Body { get; } = body;

    /// <summary>Whether it is retained or expires.</summary>
    public PublishOptions Options { get; } = options;
}
