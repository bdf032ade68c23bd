using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Model.State;

/// <summary>A topic's value, and the log time at which it was set.</summary>
internal readonly record struct RetainedValue(MessageSpan Span, long SetAt);

/// <summary>The last retained value of each topic.</summary>
internal sealed class RetainedMessages(QueueContext context) : IDiskUser
{
    public const int MaxTopics = 100_000;

    private static readonly Comparer<(long At, string Topic)> ByExpiry = Comparer<(long At, string Topic)>.Create(
        (left, right) => left.At != right.At ? left.At.CompareTo(right.At) : string.CompareOrdinal(left.Topic, right.Topic));

    private readonly Dictionary<string, RetainedValue> _byTopic = new(StringComparer.Ordinal);
    private readonly SortedSet<(long At, string Topic)> _expiries = new(ByExpiry);
    private readonly WordIndex _words = new();
    private long _ownBytes;
    private LogPosition _lastRecord;

    public IReadOnlyDictionary<string, RetainedValue> All => _byTopic;

    public string Name => Names.Retained;

    public long Messages => _byTopic.Count;

    public long Bytes => _ownBytes + (long)(NeighbourBytes * _byTopic.Count);

    /// <inheritdoc cref="SmartQueue.NeighbourBytes"/>
    public double NeighbourBytes { get; set; }

    /// <summary>The log time after which some value is stale.</summary>
    public long? NextExpiry => _expiries.Count > 0 ? _expiries.Min.At : null;

    /// <summary>The size of a topic's value, or zero.</summary>
    public int BytesOf(ReadOnlySpan<char> topic) =>
        _byTopic.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(topic, out RetainedValue value) ? value.Span.Bytes : 0;

    /// <summary>For a checkpoint, whose counts of references include these.</summary>
    public void Restore(string topic, RetainedValue value)
    {
        _byTopic.Add(topic, value);
        _words.Add(topic);
        Note(topic, value.Span);
    }

    /// <summary>Sets a topic's value, or clears it with null. False if there is no room for another topic.</summary>
    public bool TrySet(string topic, MessageSpan? value, long time)
    {
        bool wasSet = _byTopic.Remove(topic, out RetainedValue old);
        if (wasSet)
        {
            context.LogUse.Release(old.Span.Record, 1);
            _ownBytes -= old.Span.Bytes + Backlog.EntryBytes;
            _expiries.Remove((old.Span.ExpiresAt, topic));
        }

        if (value is not { } span)
        {
            if (wasSet)
                _words.Remove(topic);
            return true;
        }

        if (_byTopic.Count == MaxTopics)
            return false;

        _byTopic[topic] = new RetainedValue(span with { Retained = true }, time);
        context.LogUse.Retain(span.Record, 1);
        Note(topic, span);
        if (!wasSet)
            _words.Add(topic);

        // The first value of a bundle is charged with all the rest, and each further one takes its own size off that.
        int neighbours = (span.Record == _lastRecord ? 0 : context.BundleBytes) - span.Bytes;
        NeighbourBytes = Math.Max(0, NeighbourBytes + ((neighbours - NeighbourBytes) / _byTopic.Count));
        _lastRecord = span.Record;
        return true;
    }

    public void DropExpired(long time)
    {
        for (; NextExpiry < time; context.ExtraSteps++)
            TrySet(_expiries.Min.Topic, null, time);
    }

    /// <summary>The values whose topics match a filter, in the order in which they were published.</summary>
    public List<MessageSpan> Matching(string filter)
    {
        if (!filter.AsSpan().ContainsAny('*', '#'))
            return _byTopic.TryGetValue(filter, out RetainedValue only) ? [only.Span] : [];

        var trie = new TopicTrie<bool>();
        trie.Add(filter, true);
        List<bool> matched = [];
        List<RetainedValue> values = [];
        foreach (string topic in _words.CandidatesFor(filter))
        {
            trie.Match(topic, matched);
            if (matched.Count > 0)
                values.Add(_byTopic[topic]);
            matched.Clear();
            context.ExtraSteps++;
        }

        return [.. values.OrderBy(value => (value.SetAt, value.Span.SeriesOffset)).Select(value => value.Span)];
    }

    private void Note(string topic, MessageSpan span)
    {
        _ownBytes += span.Bytes + Backlog.EntryBytes;
        if (span.ExpiresAt != 0)
            _expiries.Add((span.ExpiresAt, topic));
    }
}
