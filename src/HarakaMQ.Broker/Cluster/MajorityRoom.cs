using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Cluster;

/// <summary>
/// Holds publishes back before a majority of voters runs out of disk. A log is copied in order, so an ack could never be committed
/// behind a publish that does not fit.
/// </summary>
internal sealed class MajorityRoom(Journal journal, LocalNode local, Peers peers)
{
    private const int SmallestSegmentBytes = 4096;

    // Bounds the work for each bundle. A member that is further behind is taken to lack the whole log.
    private const int MaxSegmentsCounted = 64;

    /// <summary><see cref="StatusCode.Welcome"/> if enough other voters could store all that is logged here and more.</summary>
    public StatusCode Check()
    {
        int needed = (ClusterConfig.Voters / 2) + (local.Self?.IsVoter == true ? 0 : 1);
        int up = 0;
        foreach (Peer peer in peers.Up)
            up += peer.Member!.IsVoter ? 1 : 0;

        // Without a majority, tentative publishes must fit where they will later be copied to, so the last reports count.
        int withRoom = 0;
        StatusCode shortage = StatusCode.Welcome;
        foreach (Peer peer in peers.All)
        {
            if (peer.Member?.IsVoter != true || (up >= needed && !peer.IsUp))
                continue;

            StatusCode status = peer.Pong is { Disk: { } disk } pong ? CheckMember(pong, disk) : StatusCode.Welcome;
            withRoom += status == StatusCode.Welcome ? 1 : 0;
            shortage = status == StatusCode.Welcome ? shortage : status;
        }

        return withRoom >= needed ? StatusCode.Welcome : shortage;
    }

    /// <summary>The room of the other voter that has most, which is the least that a commit needs. Release 1 reports none.</summary>
    public long FindBytes()
    {
        long? most = null;
        foreach (Peer peer in peers.Up)
        {
            if (peer.Member!.IsVoter)
                most = Math.Max(most ?? 0, peer.Pong!.Disk is { } disk ? Math.Min(disk.RoomInLimit, disk.RoomOnDisk) : long.MaxValue);
        }

        return most ?? long.MaxValue;
    }

    /// <summary>A copy's segments end where the original's do, and are freed only whole, so the smallest disk sets their size.</summary>
    public void CloseSegmentIfTooLarge()
    {
        foreach (Peer peer in peers.Up)
        {
            if (peer.Pong!.Disk is { } disk && LogFormat.OffsetOf(journal.Log.End) >= Math.Max(disk.SegmentBytes, SmallestSegmentBytes))
                journal.Log.CloseSegment();
        }
    }

    private static long BytesAfter(SegmentLog log, long position)
    {
        if (LogFormat.SegmentOf(log.End) - (long)LogFormat.SegmentOf(position) > MaxSegmentsCounted)
            return log.Bytes;

        long bytes = Math.Max(0, log.StoredBytesOf(LogFormat.SegmentOf(position)) - LogFormat.OffsetOf(position));
        for (int segment = LogFormat.SegmentOf(position); segment < LogFormat.SegmentOf(log.End); segment++)
            bytes += log.StoredBytesOf(segment + 1);
        return bytes;
    }

    private StatusCode CheckMember(Pong pong, DiskReport disk)
    {
        if (pong.HasAny(DiskTrouble.Paused))
            return StatusCode.DiskFull;

        // The usual case, in which it has room even for all that is stored here.
        int members = peers.All.Count + 1;
        if (journal.Logs.Bytes < Math.Min(disk.RoomInLimit, disk.RoomOnDisk / members))
            return StatusCode.Welcome;

        long lag = 0;
        foreach (MemberLog member in journal.Logs.All)
            lag += BytesAfter(member.Log, pong.SyncedIn(member.Origin));

        // Every other member may be filling the same room with records that have not been seen here yet.
        long unseen = (members - 1) * BytesAfter(journal.Log, pong.SyncedIn(journal.Self));
        return lag >= disk.RoomInLimit ? StatusCode.DiskLimit
            : lag + unseen > disk.RoomOnDisk ? StatusCode.DiskFull
            : StatusCode.Welcome;
    }
}
