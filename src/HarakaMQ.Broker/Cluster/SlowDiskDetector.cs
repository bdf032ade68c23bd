using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster;

/// <summary>
/// Finds that this member's disk is far slower than those of a majority of other voters, which would then commit sooner without it.
/// Where all are slow, or this one is needed for a majority, a change of master would gain nothing.
/// </summary>
internal sealed class SlowDiskDetector(SyncTimer syncs, Peers peers, ClusterOptions options, ILogger logger)
{
    private const int SlowerBy = 4;

    // A disk that hangs finishes no sync to be judged by.
    private const int ElectionTimeoutsOfHang = 10;

    private Instant _slowerSince = Instant.Never;

    public bool IsSlow { get; private set; }

    /// <summary>Whether none of its recent syncs was slow.</summary>
    public bool IsSound => syncs.Slowest < options.ElectionTimeout;

    /// <inheritdoc cref="SyncTimer.Slowest"/>
    public TimeSpan SyncTime => syncs.Slowest;

    public void Advance(Instant now)
    {
        syncs.Advance(now);
        bool hangs = syncs.Waiting > ElectionTimeoutsOfHang * options.ElectionTimeout;
        bool lags = IsSlow ? !IsSound : hangs || syncs.Median > options.ElectionTimeout;
        bool wasSlow = IsSlow;

        // The others must be quick enough to elect one of them. Once they have, they need only stay the quicker.
        TimeSpan quick = wasSlow ? syncs.Slowest : Durations.Min(options.ElectionTimeout / 2, syncs.Slowest / SlowerBy);
        bool isSlower = lags && CountVoters(quickerThan: quick) > ClusterConfig.Voters / 2;

        // When all disks slow down at once, the others find out only after a record from here has reached them.
        _slowerSince = isSlower ? Instant.Min(_slowerSince, now) : Instant.Never;
        IsSlow = now >= _slowerSince + options.IsolatedAfter;
        if (IsSlow && !wasSlow)
            logger.LogSlowDisk((long)syncs.Slowest.TotalMilliseconds);
    }

    // Release 1 does not say how quick it is, and is not counted on.
    private int CountVoters(TimeSpan quickerThan)
    {
        int count = 0;
        foreach (Peer peer in peers.Up)
        {
            if (peer is { Member.IsVoter: true, Pong: { IsCurrent: true, Disk: { Trouble: DiskTrouble.None } disk } })
                count += disk.SyncMicroseconds < quickerThan.TotalMicroseconds ? 1 : 0;
        }

        return count;
    }
}
