using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// An MQTT client's session. Its own subscriptions share one queue. Its consumers keep what they hold between connections, and a message's
/// packet identifier follows from its sequence number, so any member sends it again under the same one.
/// </summary>
internal sealed class MqttSession(ClientRecord client, string secret) : IMqttSessionView
{
    /// <summary>The name of its queue among its client's subscriptions.</summary>
    public const string QueueName = "mqtt";

    /// <summary>The id of that queue's consumer. A shared queue's consumer has the id of the queue.</summary>
    public const long OwnConsumer = 0;

    private readonly Dictionary<string, MqttFilter> _filters = new(StringComparer.Ordinal);
    private TopicTrie<MqttFilter>? _own;

    public string Secret => secret;

    public bool IsConnected { get; set; }

    public long ExpirySeconds { get; set; }

    public long WillDelaySeconds { get; set; }

    /// <summary>The log time at which its last connection ended.</summary>
    public long LeftAt { get; set; }

    /// <summary>How many messages its consumers have been given in all.</summary>
    public long Sequence { get; set; }

    public long ResumedAt { get; set; }

    public (long Until, int Qos) Retired { get; set; }

    /// <summary>How many retained values it was given since its queue was last seen empty, on this connection.</summary>
    public long RetainedCopies { get; set; }

    public PacketIdSet Received { get; } = new();

    public PacketIdSet Released { get; } = new();

    public IReadOnlyDictionary<string, MqttFilter> Filters => _filters;

    /// <summary>Null until it subscribes, and after an operator has deleted it.</summary>
    public SmartQueue? Queue => client.Subscriptions.GetValueOrDefault(QueueName);

    public long EndOffset => Queue is { } queue ? queue.NextOffset + queue.Backlog.Count : 0;

    public bool HasBacklog => Queue?.Ready > 0;

    public long EndsAt => LeftAt + (ExpirySeconds * 1_000_000);

    public long WillAt => LeftAt + (WillDelaySeconds * 1_000_000);

    /// <summary>While it is not connected, the log time at which it ends or its will is published.</summary>
    public long DueAt => client.Will is null ? EndsAt : Math.Min(EndsAt, WillAt);

    IEnumerable<ushort> IMqttSessionView.Received => Received.Ascending;

    IEnumerable<ushort> IMqttSessionView.Released => Released.Ascending;

    IEnumerable<MqttFilter> IMqttSessionView.Suspended
    {
        get
        {
            HashSet<string> bound = [.. Queue?.Bindings.Select(binding => binding.Key) ?? []];
            return _filters.Values.Where(filter => filter.Share is not null || !bound.Contains(filter.Filter));
        }
    }

    public bool IsReleased(ushort packetId) => Released.Contains(packetId);

    public string? AddressRepliesTo(string topic) => Queue is { } queue ? ReplyAddress.Make(queue.Id, secret, topic) : null;

    public MqttFilter? FindShare(long consumer) =>
        client.Consumers.GetValueOrDefault(consumer)?.Queue is { Owner: null } queue ? _filters.GetValueOrDefault(queue.Name) : null;

    public void Match(ReadOnlySpan<char> topic, List<MqttFilter> matches) => _own?.Match(topic, matches);

    public void Add(MqttFilter filter)
    {
        _filters.Add(filter.Key, filter);
        if (filter.Share is null)
            (_own ??= new TopicTrie<MqttFilter>()).Add(filter.Filter, filter);
    }

    public void Remove(MqttFilter filter)
    {
        _filters.Remove(filter.Key);
        if (filter.Share is null)
            _own!.Remove(filter.Filter, filter);
    }
}
