namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>A workload's body size, and its numbers of clients and topics.</summary>
internal sealed record Shape(int BodyBytes = 31, int Publishers = 1, int Subscribers = 1, int Topics = 1)
{
    public static readonly Shape Standard = new();

    /// <summary>
    /// If set, the workload is a back end's: each message has properties of its own, and is acknowledged by itself. Only brokers with
    /// RabbitMQ's calls take part.
    /// </summary>
    public ushort? Prefetch { get; init; }

    /// <summary>How many consumers compete for the messages of each subscriber's queue.</summary>
    public int Workers { get; init; } = 1;

    /// <summary>Whether those are a group, which keeps each topic in order.</summary>
    public bool IsGroup { get; init; }

    /// <summary>Whether the broker keeps the messages, so that a further subscriber starts at the first.</summary>
    public bool KeepsHistory { get; init; }

    /// <summary>Whether the publishers keep their outboxes in memory, since one process cannot open the files of a whole fleet.</summary>
    public bool IsFleet => Publishers > 1000;

    /// <summary>Whether the filter names each level of the topics, so that matching must look at all of them.</summary>
    public bool MatchesEachLevel { get; init; }

    /// <summary>The filter that matches all topics of the workload, given the broker's wildcard for any number of levels.</summary>
    public string Filter(string name, string wildcard, char separator = '.') =>
        Topics == 1 ? name : MatchesEachLevel ? $"{name}.*.*.temperature" : $"{name}{separator}{wildcard}";
}
