using BenchmarkDotNet.Attributes;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Microbenchmarks;

/// <summary>One topic against a filter for each room and two with wildcards, of which three match.</summary>
public class RoutingBenchmarks
{
    private readonly TopicTrie<string> _trie = new();
    private readonly List<string> _matches = [];

    [Params(10, 10_000)]
    public int Rooms { get; set; }

    [GlobalSetup]
    public void Subscribe()
    {
        foreach (string filter in Enumerable.Range(0, Rooms).Select(room => $"sensors.room{room}.temp").Concat(["sensors.*.temp", "#"]))
            _trie.Add(filter, filter);
    }

    [Benchmark]
    public int Match()
    {
        _matches.Clear();
        _trie.Match("sensors.room7.temp", _matches);
        return _matches.Count;
    }
}
