using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Finds the bindings that a routing key matches, without looking at those that it does not.</summary>
internal sealed class BindingTable<T>(ExchangeKind kind)
    where T : IBinding
{
    private readonly TopicTrie<T> _topics = new();

    // A headers exchange has its bindings here by their arguments, and tries each pattern once.
    private readonly Dictionary<string, (HashSet<T> Bindings, HeaderPattern? Pattern)> _byKey = new(StringComparer.Ordinal);

    public HashSet<T> All { get; } = [];

    public int Patterns => kind == ExchangeKind.Headers ? _byKey.Count : 0;

    public bool Add(T binding)
    {
        if (!All.Add(binding))
            return false;

        if (kind == ExchangeKind.Topic)
            _topics.Add(binding.Key, binding);
        else if (_byKey.TryGetValue(KeyOf(binding), out (HashSet<T> Bindings, HeaderPattern?) same))
            same.Bindings.Add(binding);
        else if (kind != ExchangeKind.Fanout)
            _byKey[KeyOf(binding)] = ([binding], kind == ExchangeKind.Headers ? new HeaderPattern(binding.Arguments) : null);
        return true;
    }

    public bool Remove(T binding)
    {
        if (!All.Remove(binding))
            return false;

        if (kind == ExchangeKind.Topic)
            _topics.Remove(binding.Key, binding);
        else if (kind != ExchangeKind.Fanout && _byKey[KeyOf(binding)].Bindings is var same && same.Remove(binding) && same.Count == 0)
            _byKey.Remove(KeyOf(binding));
        return true;
    }

    /// <summary>Adds sets that are not empty. They are the table's own, and change with its bindings.</summary>
    public void Match(ReadOnlySpan<char> key, Dictionary<string, object?>? headers, List<HashSet<T>> matches)
    {
        if (kind == ExchangeKind.Topic)
            _topics.Match(key, matches);
        else if (kind == ExchangeKind.Headers)
            MatchHeaders(headers!, matches);
        else if (kind == ExchangeKind.Fanout && All.Count > 0)
            matches.Add(All);
        else if (_byKey.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(key, out (HashSet<T> Bindings, HeaderPattern?) bound))
            matches.Add(bound.Bindings);
    }

    private string KeyOf(T binding) => kind == ExchangeKind.Headers ? binding.Arguments?.Hex ?? "" : binding.Key;

    private void MatchHeaders(Dictionary<string, object?> headers, List<HashSet<T>> matches)
    {
        foreach ((HashSet<T> bindings, HeaderPattern? pattern) in _byKey.Values)
        {
            if (pattern!.Matches(headers))
                matches.Add(bindings);
        }
    }
}
