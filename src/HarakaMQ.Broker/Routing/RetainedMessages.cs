using HarakaMQ.Broker.Queues;

namespace HarakaMQ.Broker.Routing;

/// <summary>The last retained value of each topic.</summary>
internal sealed class RetainedMessages(SegmentUse logUse)
{
    public const int MaxTopics = 100_000;

    private readonly Dictionary<string, MessageSpan> _byTopic = new(StringComparer.Ordinal);

    public IReadOnlyDictionary<string, MessageSpan> All => _byTopic;

    /// <summary>For a checkpoint, whose counts of references include these.</summary>
    public void Restore(string topic, MessageSpan value) => _byTopic.Add(topic, value);

    /// <summary>Sets a topic's value, or clears it with null. False if there is no room for another topic.</summary>
    public bool TrySet(string topic, MessageSpan? value, long time)
    {
        if (_byTopic.Remove(topic, out MessageSpan old))
            logUse.Release(old.Position, 1);
        if (value is not { } span)
            return true;

        if (_byTopic.Count == MaxTopics)
            DropExpired(time);
        if (_byTopic.Count == MaxTopics)
            return false;

        _byTopic[topic] = span with { Retained = true };
        logUse.Retain(span.Position, 1);
        return true;
    }

    /// <summary>The values whose topics match a filter, in the order in which they were published.</summary>
    public List<MessageSpan> Matching(string filter, long time)
    {
        if (!filter.AsSpan().ContainsAny('*', '#'))
            return _byTopic.TryGetValue(filter, out MessageSpan only) && !only.IsExpired(time) ? [only] : [];

        DropExpired(time);
        var trie = new TopicTrie<bool>();
        trie.Add(filter, true);
        List<bool> matched = [];
        List<MessageSpan> values = [];
        foreach ((string topic, MessageSpan value) in _byTopic)
        {
            trie.Match(topic, matched);
            if (matched.Count > 0)
                values.Add(value);
            matched.Clear();
        }

        return [.. values.OrderBy(value => (value.Position, value.SeriesOffset))];
    }

    private void DropExpired(long time)
    {
        foreach ((string topic, MessageSpan value) in _byTopic)
        {
            if (value.IsExpired(time))
                TrySet(topic, null, time);
        }
    }
}
