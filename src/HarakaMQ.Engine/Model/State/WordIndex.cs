namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// Topics by their length and by each word in its place, so that a filter is tried only on those that have its rarest word where it could
/// match. Unlike a trie, this also serves a filter that begins with a wildcard.
/// </summary>
internal sealed class WordIndex
{
    // Bounds the memory of one topic. One with more words is a candidate for every filter.
    private const int MaxWords = 12;

    // Most words are a device's id and have one topic, which stands here without a set.
    private readonly Dictionary<Place, object> _topics = [];
    private readonly HashSet<string> _long = new(StringComparer.Ordinal);

    public void Add(string topic)
    {
        if (IsLong(topic))
        {
            _long.Add(topic);
            return;
        }

        foreach (Place place in PlacesOf(topic))
        {
            object? known = _topics.GetValueOrDefault(place);
            if (known is HashSet<string> set)
                set.Add(topic);
            else
                _topics[place] = known is string other ? new HashSet<string>(StringComparer.Ordinal) { other, topic } : topic;
        }
    }

    public void Remove(string topic)
    {
        if (_long.Remove(topic))
            return;

        foreach (Place place in PlacesOf(topic))
        {
            if (_topics[place] is not HashSet<string> set || (set.Remove(topic) && set.Count == 0))
                _topics.Remove(place);
            else if (set.Capacity > 16 * set.Count)
                set.TrimExcess();
        }
    }

    /// <summary>Every topic that may match, once.</summary>
    public IEnumerable<string> CandidatesFor(string filter)
    {
        string[] words = filter.Split('.');
        int shortest = words.Count(word => word != "#");
        int longest = Math.Min(MaxWords, shortest < words.Length ? MaxWords : shortest);
        IEnumerable<string> candidates = _long;
        for (int length = shortest; length <= longest; length++)
            candidates = candidates.Concat(CandidatesOfLength(words, length, spare: length - shortest));
        return candidates;
    }

    private static bool IsLong(string topic) => topic.AsSpan().Count('.') >= MaxWords;

    private static IEnumerable<Place> PlacesOf(string topic)
    {
        string[] words = topic.Split('.');
        return words.Select((word, index) => new Place(word, index, words.Length)).Append(Place.Any(words.Length));
    }

    // The '#'s stand for the spare words. So only a word between two of them has more than one place.
    private IEnumerable<string> CandidatesOfLength(string[] filter, int length, int spare)
    {
        (int firstHash, int lastHash) = (Array.IndexOf(filter, "#"), Array.LastIndexOf(filter, "#"));
        IReadOnlyCollection<string>[] rarest = [TopicsAt(Place.Any(length))];
        for (int at = 0, before = 0; at < filter.Length; before += filter[at++] == "#" ? 0 : 1)
        {
            if (filter[at] is "*" or "#")
                continue;

            (int first, int places) = at < firstHash ? (before, 1) : at > lastHash ? (before + spare, 1) : (before, spare + 1);
            IReadOnlyCollection<string>[] found =
                [.. Enumerable.Range(first, places).Select(index => TopicsAt(new Place(filter[at], index, length)))];
            rarest = found.Sum(topics => topics.Count) < rarest.Sum(topics => topics.Count) ? found : rarest;
        }

        return rarest is [var only] ? only : rarest.SelectMany(topics => topics).Distinct();
    }

    private IReadOnlyCollection<string> TopicsAt(Place place) => _topics.GetValueOrDefault(place) switch
    {
        HashSet<string> set => set,
        string only => new[] { only },
        _ => [],
    };

    /// <summary>A word at an index of a topic that has so many words.</summary>
    private readonly record struct Place(string Word, int Index, int Length)
    {
        public static Place Any(int length) => new("", Index: -1, length);
    }
}
