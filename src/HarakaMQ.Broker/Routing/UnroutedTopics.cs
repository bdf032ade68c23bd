using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Routing;

/// <summary>The last few topics that matched no queue, so that an operator can spot a misspelt one. Noting one allocates nothing.</summary>
internal sealed class UnroutedTopics
{
    private const int Kept = 8;

    private readonly Stray[] _strays = [.. Enumerable.Range(0, Kept).Select(_ => new Stray())];

    /// <summary>The latest first.</summary>
    public IEnumerable<Stray> All => _strays.Where(stray => stray.Count > 0).OrderByDescending(stray => stray.Time);

    public void Note(ReadOnlySpan<char> exchange, ReadOnlySpan<char> key, int count, long time)
    {
        Stray oldest = _strays[0];
        foreach (Stray stray in _strays)
        {
            if (key.SequenceEqual(stray.Key) && exchange.SequenceEqual(stray.Exchange))
            {
                (stray.Count, stray.Time) = (stray.Count + count, time);
                return;
            }

            oldest = stray.Time < oldest.Time ? stray : oldest;
        }

        oldest.Rename(exchange, key);
        (oldest.Count, oldest.Time) = (count, time);
    }

    internal sealed class Stray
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
            (_exchangeLength, _keyLength) = (exchange.Length, key.Length);
        }
    }
}
