using HarakaMQ.Engine.Model.Records;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A topic's value, and the log time at which it was set.</summary>
internal readonly record struct RetainedValue(MessageSpan Span, long SetAt);

/// <summary>The last retained value of each topic.</summary>
internal sealed class RetainedMessages(SegmentUse logUse)
{
    public const int MaxTopics = 100_000;

    private readonly Dictionary<string, RetainedValue> _byTopic = new(StringComparer.Ordinal);

    public IReadOnlyDictionary<string, RetainedValue> All => _byTopic;

    /// <summary>For a checkpoint, whose counts of references include these.</summary>
    public void Restore(string topic, RetainedValue value) => _byTopic.Add(topic, value);

    /// <summary>Sets a topic's value, or clears it with null. False if there is no room for another topic.</summary>
    public bool TrySet(string topic, MessageSpan? value, long time)
    {
        if (_byTopic.Remove(topic, out RetainedValue old))
            logUse.Release(old.Span.Record, 1);
        if (value is not { } span)
            return true;

        if (_byTopic.Count == MaxTopics)
            DropExpired(time);
        if (_byTopic.Count == MaxTopics)
            return false;

        _byTopic[topic] = new RetainedValue(span with { Retained = true }, time);
        logUse.Retain(span.Record, 1);
        return true;
    }

    /// <summary>The values whose topics match a filter, in the order in which they were published.</summary>
    public List<MessageSpan> Matching(string filter, long time)
    {
        if (!filter.AsSpan().ContainsAny('*', '#'))
            return _byTopic.TryGetValue(filter, out RetainedValue only) && !only.Span.IsExpired(time) ? [only.Span] : [];

        DropExpired(time);
        var trie = new TopicTrie<bool>();
        trie.Add(filter, true);
        List<bool> matched = [];
        List<RetainedValue> values = [];
        foreach ((string topic, RetainedValue value) in _byTopic)
        {
            trie.Match(topic, matched);
            if (matched.Count > 0)
                values.Add(value);
            matched.Clear();
        }

        return [.. values.OrderBy(value => (value.SetAt, value.Span.SeriesOffset)).Select(value => value.Span)];
    }

    private void DropExpired(long time)
    {
        foreach ((string topic, RetainedValue value) in _byTopic)
        {
            if (value.Span.IsExpired(time))
                TrySet(topic, null, time);
        }
    }
}
