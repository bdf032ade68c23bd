using HarakaMQ.Protocol.Channels;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

/// <summary>A consumer, or a get, as its channel knows it.</summary>
internal sealed class ChannelConsumer(long id, AmqpChannel channel, string? tag, bool isAutoAck)
{
    public long Id => id;

    public AmqpChannel Channel => channel;

    /// <summary>Null for a get.</summary>
    public string? Tag => tag;

    public bool IsAutoAck => isAutoAck;

    /// <summary>Whether the engine's reply is in, so that its messages may follow.</summary>
    public bool HasBegun { get; set; }

    /// <summary>The sequence number after the last message that was sent.</summary>
    public long Handed { get; set; }

    /// <summary>For a get, how many messages it left in its queue.</summary>
    public long Left { get; set; }
}

/// <summary>What a delivery tag stands for. One with no queue was sent at most once, and has nothing to settle.</summary>
internal readonly record struct Receipt(ChannelConsumer Consumer, long Queue, long Offset, int DeliveryCount);

/// <summary>A channel exists only in the front end, as a scope for consumers, delivery tags, confirms and errors.</summary>
/// <param name="number">As the client chose it.</param>
/// <param name="id">As the engine knows it. Unlike the number, it is never used again.</param>
internal sealed class AmqpChannel(ushort number, long id)
{
    public ushort Number => number;

    public long Id => id;

    /// <summary>Whether it takes nothing more from the client but the close.</summary>
    public bool IsClosing { get; set; }

    /// <summary>Whether its close or its close-ok is written, after which nothing else may be.</summary>
    public bool IsSilent { get; set; }

    /// <summary>The queue last declared here, which an empty name stands for.</summary>
    public string CurrentQueue { get; set; } = "";

    /// <summary>What stands for direct reply-to, while that is consumed.</summary>
    public (string Queue, ChannelConsumer Consumer)? Replies { get; set; }

    public int PrefetchCount { get; set; }

    public int SharedPrefetchCount { get; set; }

    /// <summary>Zero unless confirms are selected.</summary>
    public ulong NextSequence { get; set; }

    public ulong LastDeliveryTag { get; set; }

    public UnsettledDeliveries<Receipt> Unsettled { get; } = new();

    public Dictionary<string, ChannelConsumer> Consumers { get; } = new(StringComparer.Ordinal);

    /// <summary>The message whose frames are arriving.</summary>
    public Content Content { get; } = new();

    public string QueueNamed(string name) => name == "" ? CurrentQueue : name;
}
