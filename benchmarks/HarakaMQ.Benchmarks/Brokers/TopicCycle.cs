namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>One publisher's place among a workload's topics. Each message goes to the next.</summary>
internal sealed class TopicCycle(string name, Shape shape, int publisher, char separator = '.')
{
    // Publishers share the topics out among themselves, as devices would.
    private readonly string[] _topics = shape.Topics == 1
        ? [name]
        : [.. Enumerable.Sequence(publisher, shape.Topics - 1, shape.Publishers)
            .Select(topic => string.Join(separator, name, $"site{topic % 10}", $"device{topic:D4}", "temperature"))];

    private int _next;

    public string Next()
    {
        string topic = _topics[_next];
        _next = _next + 1 == _topics.Length ? 0 : _next + 1;
        return topic;
    }
}
