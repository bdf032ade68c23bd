using HarakaMQ.Broker.Cluster;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker;

/// <summary>The checked settings, and the sizes that tests shrink so that small runs reach every path.</summary>
internal sealed record BrokerOptions(string Directory)
{
    private const int LargestSegmentBytes = 16 * 1024 * 1024;

    public string Name { get; init; } = "broker";

    /// <summary>The address that status shows.</summary>
    public string Address { get; init; } = "";

    /// <summary>Null for a standalone broker.</summary>
    public ClusterOptions? Cluster { get; init; }

    /// <summary>Null for a broker that takes anyone.</summary>
    public Keyring? Keyring { get; init; }

    public long MaxDiskBytes { get; init; } = BrokerSettings.DefaultMaxDiskBytes;

    public TimeSpan ClientValidity { get; init; } = BrokerSettings.DefaultClientValidity;

    /// <summary>
    /// The date at the start, in microseconds since 1970. A new log's time begins there, and ids and offsets go on from it.
    /// </summary>
    public long StartDate { get; init; }

    /// <summary>Space is freed a segment at a time, so the disk limit must hold several.</summary>
    public int SegmentBytes => (int)Math.Min(LargestSegmentBytes, Math.Min(MaxDiskBytes / 8, MaxSegmentBytes));

    public int MaxSegmentBytes { get; init; } = LargestSegmentBytes;

    /// <summary>How much log a restart may have to read again.</summary>
    public long CheckpointBytes { get; init; } = 32 * 1024 * 1024;

    /// <summary>How many entries of a backlog go to disk together.</summary>
    public int PageSpans { get; init; } = 128;

    public int MaxClients { get; init; } = 250_000;

    /// <summary>The free space below which publishes wait, which leaves room for acks and checkpoints.</summary>
    public long ReservedDiskBytes { get; init; } = 64 * 1024 * 1024;
}
