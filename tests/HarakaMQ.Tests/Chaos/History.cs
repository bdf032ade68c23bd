using System.Text.RegularExpressions;
using HarakaMQ.Load;

namespace HarakaMQ.Tests.Chaos;

/// <summary>Checks what one subscription receives: every reading that matches, once, in its publisher's order.</summary>
internal sealed class History(string name, string filter, Action<string> fail)
{
    private readonly Regex _matches = new($"^{Regex.Escape(filter).Replace(@"\*", "[^.]+").Replace(@"\#", ".*")}$");
    private readonly Dictionary<string, int> _next = [];
    private readonly Lock _gate = new();

    public string Name => name;

    public string Filter => filter;

    public long Count { get; private set; }

    /// <summary>Equal for two histories of the same readings in the same order.</summary>
    public int OrderHash { get; private set; }

    public void Add(Reading reading)
    {
        lock (_gate)
        {
            if (DueOf(reading.Publisher, reading.Number) is var due && due != reading.Number)
                fail($"'{name}' got {reading} when {due} was due.");
            _next[reading.Publisher] = reading.Number + 1;
            (Count, OrderHash) = (Count + 1, HashCode.Combine(OrderHash, reading));
        }
    }

    public bool HasAll(string publisher, int published)
    {
        lock (_gate)
            return DueOf(publisher, published) >= published;
    }

    private int DueOf(string publisher, int limit)
    {
        int due = _next.GetValueOrDefault(publisher);
        while (due < limit && !_matches.IsMatch(new Reading(publisher, due).Topic))
            due++;
        return due;
    }
}
