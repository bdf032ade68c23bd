namespace HarakaMQ.Broker;

/// <summary>Makes a broker a site of a hub, with which it exchanges chosen topics. Give every member the same.</summary>
public sealed class UplinkSettings
{
    /// <summary>The hub, as <c>HOST:PORT</c>. For a cluster, all of its members, with commas between.</summary>
    public string Address { get; set; } = "";

    /// <summary>The file with a key that the hub has issued. The default is none, for a hub without a secret.</summary>
    public string? AccessKeyFile { get; set; }

    /// <summary>The hub's WebSocket listener, to take while UDP is silent, as in <c>wss://hub.example/haraka</c>.</summary>
    public string? WebSocket { get; set; }

    /// <summary>The filters of the topics that go to the hub. The key needs the right to publish to each.</summary>
    public IList<string> Send { get; } = [];

    /// <summary>The filters of the topics that come from it. The key needs the right to subscribe to each.</summary>
    public IList<string> Receive { get; } = [];

    /// <summary>How much may wait for the hub. The default is a queue's share of the disk.</summary>
    public long? MaxBytes { get; set; }

    /// <summary>Whether the oldest messages go when <see cref="MaxBytes"/> is reached. By default their topics' publishers wait.</summary>
    public bool DropOldest { get; set; }
}
