using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Model.State;

/// <summary>The last few topics that matched no queue, so that an operator can spot a misspelt one. Adding one allocates nothing.</summary>
internal sealed class UnroutedTopics
{
    private const int Kept = 8;

    private readonly UnroutedTopic[] _topics = [.. Enumerable.Range(0, Kept).Select(_ => new UnroutedTopic())];

    /// <summary>The latest first.</summary>
    public IEnumerable<UnroutedTopic> All => _topics.Where(topic => topic.Count > 0).OrderByDescending(topic => topic.Time);

    public void Note(ReadOnlySpan<char> exchange, ReadOnlySpan<char> key, int count, long time)
    {
        UnroutedTopic oldest = _topics[0];
        foreach (UnroutedTopic topic in _topics)
        {
            if (key.SequenceEqual(topic.Key) && exchange.SequenceEqual(topic.Exchange))
            {
                topic.Count += count;
                topic.Time = time;
                return;
            }

            oldest = topic.Time < oldest.Time ? topic : oldest;
        }

        oldest.Rename(exchange, key);
        oldest.Count = count;
        oldest.Time = time;
    }

    internal sealed class UnroutedTopic
    {
        private readonly char[] _names = new char[2 * Limits.MaxNameBytes];
        private int _exchangeLength;
        private int _keyLength;

        public ReadOnlySpan<char> Exchange => _names.AsSpan(0, _exchangeLength);

        public ReadOnlySpan<char> Key => _names.AsSpan(_exchangeLength, _keyLength);

        public long Count { get; set; }

        /// <summary>The log time of the last one.</summary>
        public long Time { get; set; }

        public void Rename(ReadOnlySpan<char> exchange, ReadOnlySpan<char> key)
        {
            exchange.CopyTo(_names);
            key.CopyTo(_names.AsSpan(exchange.Length));
            _exchangeLength = exchange.Length;
            _keyLength = key.Length;
        }
    }
}
