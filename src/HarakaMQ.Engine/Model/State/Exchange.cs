using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

internal sealed record Binding(Exchange Exchange, string Key, SmartQueue Queue);

/// <summary>Finds the bindings that a routing key matches, without looking at those that it does not.</summary>
internal sealed class Exchange(string name, ExchangeKind kind, bool durable, bool autoDelete)
{
    private readonly TopicTrie<Binding> _topics = new();
    private readonly Dictionary<string, HashSet<Binding>> _byKey = new(StringComparer.Ordinal);

    public string Name { get; } = name;

    public ExchangeKind Kind { get; } = kind;

    public bool Durable { get; } = durable;

    /// <summary>The account that it counts for. Null for a built-in one.</summary>
    public string? Account { get; init; }

    public bool AutoDelete { get; } = autoDelete;

    public HashSet<Binding> Bindings { get; } = [];

    public void Add(Binding binding)
    {
        Bindings.Add(binding);
        if (Kind == ExchangeKind.Topic)
            _topics.Add(binding.Key, binding);
        else if (Kind == ExchangeKind.Direct && !_byKey.TryAdd(binding.Key, [binding]))
            _byKey[binding.Key].Add(binding);
    }

    public void Remove(Binding binding)
    {
        Bindings.Remove(binding);
        if (Kind == ExchangeKind.Topic)
            _topics.Remove(binding.Key, binding);
        else if (Kind == ExchangeKind.Direct && _byKey[binding.Key].Remove(binding) && _byKey[binding.Key].Count == 0)
            _byKey.Remove(binding.Key);
    }

    /// <summary>Adds sets that are not empty. They are the exchange's own, and change with its bindings.</summary>
    public void Match(ReadOnlySpan<char> key, List<HashSet<Binding>> matches)
    {
        if (Kind == ExchangeKind.Topic)
            _topics.Match(key, matches);
        else if (Kind == ExchangeKind.Fanout && Bindings.Count > 0)
            matches.Add(Bindings);
        else if (_byKey.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(key, out HashSet<Binding>? bound))
            matches.Add(bound);
    }
}
