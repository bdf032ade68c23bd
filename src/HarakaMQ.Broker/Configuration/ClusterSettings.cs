namespace HarakaMQ.Broker;

/// <summary>Makes a broker one of a cluster. Give every member the same.</summary>
public sealed class ClusterSettings
{
    /// <summary>Three or more, this broker among them under its <see cref="BrokerSettings.Name"/>. The first three vote.</summary>
    public IList<ClusterMember> Members { get; } = [];

    /// <summary>How often members ping each other while there is nothing to replicate. The default is 200 ms.</summary>
    public TimeSpan RoundTime { get; set; } = ClusterOptions.DefaultRoundTime;

    /// <summary>
    /// The least silence of a master after which another is elected. The default is 400 ms. It must be well above a round trip
    /// between members plus a sync of their disks.
    /// </summary>
    public TimeSpan ElectionTimeout { get; set; } = ClusterOptions.DefaultElectionTimeout;
}

/// <summary>One broker of a cluster.</summary>
/// <param name="name">Its <see cref="BrokerSettings.Name"/>.</param>
/// <param name="address">Where clients and the other members reach it, as <c>HOST:PORT</c>. It may listen on another.</param>
public sealed class ClusterMember(string name, string address)
{
    /// <summary>Its <see cref="BrokerSettings.Name"/>.</summary>
    public string Name { get; } = name;

    /// <summary>Where clients and the other members reach it.</summary>
    public string Address { get; } = address;
}
