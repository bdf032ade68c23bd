namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// Topics by their words, so that a filter is tried only on those that have its rarest word. Unlike a trie, this also serves a filter
/// that begins with a wildcard.
/// </summary>
internal sealed class WordIndex
{
    // Bounds the memory of one topic. One with more words is a candidate for every filter.
    private const int MaxWords = 12;

    // Most words are a device's id and have one topic, which stands here without a set.
    private readonly Dictionary<string, object> _topics = new(StringComparer.Ordinal);
    private readonly HashSet<string> _long = new(StringComparer.Ordinal);

    public void Add(string topic)
    {
        if (IsLong(topic))
        {
            _long.Add(topic);
            return;
        }

        foreach (string word in topic.Split('.').Distinct())
        {
            object? known = _topics.GetValueOrDefault(word);
            if (known is HashSet<string> set)
                set.Add(topic);
            else
                _topics[word] = known is string other ? new HashSet<string>(StringComparer.Ordinal) { other, topic } : topic;
        }
    }

    public void Remove(string topic)
    {
        if (_long.Remove(topic))
            return;

        foreach (string word in topic.Split('.').Distinct())
        {
            if (_topics[word] is not HashSet<string> set || (set.Remove(topic) && set.Count == 0))
                _topics.Remove(word);
            else if (set.Capacity > 16 * set.Count)
                set.TrimExcess();
        }
    }

    /// <summary>Every topic that may match. Null if the filter has only wildcards.</summary>
    public IEnumerable<string>? CandidatesFor(string filter) =>
        filter.Split('.').Where(word => word is not ("*" or "#")).Select(TopicsWith).MinBy(topics => topics.Count)?.Concat(_long);

    private static bool IsLong(string topic) => topic.AsSpan().Count('.') >= MaxWords;

    private IReadOnlyCollection<string> TopicsWith(string word) => _topics.GetValueOrDefault(word) switch
    {
        HashSet<string> set => set,
        string only => [only],
        _ => [],
    };
}
