using HarakaMQ.Engine.Model.State;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Configuration;

/// <summary>The engine's checked settings, and the sizes that tests shrink so that small runs take every path.</summary>
internal record EngineOptions(string Directory)
{
    public const long DefaultMaxDiskBytes = 10L * 1024 * 1024 * 1024;

    public static readonly TimeSpan DefaultClientValidity = TimeSpan.FromDays(30);

    private const int LargestSegmentBytes = 16 * 1024 * 1024;

    /// <summary>Whether a cluster commits the records. Otherwise each sync does.</summary>
    public virtual bool IsClustered => false;

    /// <summary>The highest version that this broker lets its state machine be raised to.</summary>
    public int MaxVersion { get; init; } = FormatVersion.NewestFolder;

    public long MaxDiskBytes { get; init; } = DefaultMaxDiskBytes;

    public TimeSpan ClientValidity { get; init; } = DefaultClientValidity;

    /// <summary>
    /// The date at the start, in microseconds since 1970. A new log's time begins there, and ids and offsets go on from it.
    /// </summary>
    public long StartDate { get; init; }

    /// <summary>Gives the date less the monotonic time, in microseconds. Without it, log time stands for the date.</summary>
    public Func<long>? DateShift { get; init; }

    /// <summary>Space is freed a segment at a time, so the disk limit must hold several.</summary>
    public int SegmentBytes => (int)Math.Min(LargestSegmentBytes, Math.Min(MaxDiskBytes / 8, MaxSegmentBytes));

    public int MaxSegmentBytes { get; init; } = LargestSegmentBytes;

    /// <summary>How much log a restart may have to read again.</summary>
    public long CheckpointBytes { get; init; } = 32 * 1024 * 1024;

    /// <summary>The most entries of a backlog that go to disk together.</summary>
    public int PageSpans { get; init; } = 256;

    /// <inheritdoc cref="DeliveryBudget"/>
    public int DeliveryEntries { get; init; } = DeliveryBudget.DefaultEntries;

    public CacheOptions Cache { get; init; } = new();

    /// <summary>How much the state machine does before others get the lock: a step is a series, a dispatch or 128 bytes.</summary>
    public int StepsPerTurn { get; init; } = 8192;

    public int MaxClients { get; init; } = 250_000;

    /// <summary>The free space below which publishes wait, which leaves room for acks and checkpoints.</summary>
    public long ReservedDiskBytes { get; init; } = 64 * 1024 * 1024;
}
