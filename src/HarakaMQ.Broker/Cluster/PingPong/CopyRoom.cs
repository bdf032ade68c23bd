using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Log;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>
/// Keeps copies of the others' data from filling this member's disk. It pauses at half of its reserve if the others can commit
/// without it, and otherwise at an eighth, which leaves enough to start again and to give its state up.
/// </summary>
/// <param name="journal">This member's logs.</param>
/// <param name="disk">Its free space.</param>
/// <param name="peers">The others.</param>
/// <param name="options">Its reserve and its limit.</param>
/// <param name="hasDiscardedState">Whether it has given its state up, and so applies nothing until it has fetched another.</param>
/// <param name="logger">Is told of each pause.</param>
internal sealed class CopyRoom(Journal journal, DiskGuard disk, Peers peers, BrokerOptions options, bool hasDiscardedState, ILogger logger)
{
    // A member that frees its disk a little later than the others only lags. Freeing takes two sweeps, with a checkpoint after each.
    private static readonly TimeSpan TimeToFree = TimeSpan.FromSeconds(4);

    private Instant _fullSince = Instant.Never;
    private long _refusedBytes;
    private bool _isDispensable;
    private Instant? _startedAt;

    /// <summary>Whether the state is an empty stand-in, to which no cut may be applied.</summary>
    public bool HasDiscardedState => hasDiscardedState;

    /// <summary>Whether this member copies no records and takes no cuts.</summary>
    public bool IsPaused { get; private set; }

    /// <summary>How much a checkpoint's segments may take beside what is here.</summary>
    public long FetchBudget => Math.Max(disk.UsableBytes - (Reserve / 2), disk.UsableBytes / 2);

    /// <summary>
    /// Whether the state may be given up to make room, and that would make some. Two other voters must have applied a later cut: all
    /// that goes is then on a majority without this member, and no two members can each rely on the other.
    /// </summary>
    public bool MayDiscardState => journal.Version.MayDiscardState && journal.IsAtRest && HasOldSegments
        && peers.Up.Count(peer => peer.Member!.IsVoter && HasAppliedMore(peer.Pong!)) > ClusterConfig.Voters / 2;

    private long Reserve => options.ReservedDiskBytes;

    // A pause ends with more room than it began with, so that it does not come and go with each record.
    private long FreeToResume => _isDispensable ? Reserve * 3 / 4 : Reserve / 8;

    private long FreeToGoOn => _isDispensable ? Reserve / 2 : Reserve / 8;

    private bool HasOldSegments => journal.Logs.Index.SegmentNumbers.Count() > 1 || journal.Logs.All.Any(
        member => member.Log.SegmentNumbers.Any(segment => segment < LogFormat.SegmentOf(journal.AppliedIn(member.Origin))));

    /// <param name="now">The time.</param>
    /// <param name="fetchAwaitsRoom">Null unless a fetch is under way, which minds its own room.</param>
    /// <param name="lacksRoomToFetch">Whether a checkpoint is due that this disk could not hold.</param>
    public void Advance(Instant now, bool? fetchAwaitsRoom, bool lacksRoomToFetch)
    {
        int soundVoters = 0;
        foreach (Peer peer in peers.Up)
            soundVoters += peer.Member!.IsVoter && !peer.Pong!.HasAny(DiskTrouble.ShortOfRoom) ? 1 : 0;

        // Just after a start, a voter that has not answered yet is no reason to use up the reserve.
        _startedAt ??= now;
        _isDispensable = soundVoters > ClusterConfig.Voters / 2 || now - _startedAt.Value < options.Cluster!.IsolatedAfter;

        bool wasPaused = IsPaused;
        bool isFull = disk.UsableBytes - _refusedBytes < (wasPaused ? FreeToResume : FreeToGoOn);
        _fullSince = isFull ? Instant.Min(_fullSince, now) : Instant.Never;
        IsPaused = fetchAwaitsRoom ?? (now >= _fullSince + TimeToFree || lacksRoomToFetch);
        if (IsPaused && !wasPaused)
            logger.LogCopyingPaused(options.Directory);
    }

    /// <summary>Whether a frame of this size may be stored now.</summary>
    public bool TryTake(int bytes)
    {
        if (IsPaused || hasDiscardedState)
            return false;

        _refusedBytes = disk.UsableBytes - bytes < FreeToGoOn ? bytes : 0;
        return _refusedBytes == 0;
    }

    /// <summary>A member that the others need keeps three eighths of its reserve for what is committed, and for acks.</summary>
    public bool TakesUncommitted(int bytes, bool hasDeclined) =>
        _isDispensable || disk.UsableBytes - bytes >= (hasDeclined ? Reserve / 2 : Reserve * 3 / 8);

    /// <summary>The frame that did not fit has been dropped.</summary>
    public void ForgetRefusal() => _refusedBytes = 0;

    /// <summary>Whether this disk could hold what a peer holds, in place of what it has.</summary>
    public bool Fits(Peer source) =>
        source.Pong!.Disk is not { } theirs || theirs.LogBytes - journal.Logs.Bytes <= disk.UsableBytes - FreeToResume;

    public DiskReport Report()
    {
        long bytes = journal.Logs.Bytes;
        DiskTrouble trouble = (disk.UsableBytes < Reserve / 2 ? DiskTrouble.Low : DiskTrouble.None)
            | (IsPaused ? DiskTrouble.Paused : DiskTrouble.None)
            | (hasDiscardedState ? DiskTrouble.Discarded : DiskTrouble.None);
        return new DiskReport(bytes, disk.UsableBytes - Reserve, options.MaxDiskBytes - bytes, options.SegmentBytes, trouble);
    }

    private bool HasAppliedMore(Pong pong) =>
        pong.IsCurrent && pong.Applied > journal.AppliedCut.Index && !pong.HasAny(DiskTrouble.Paused | DiskTrouble.Discarded);
}
