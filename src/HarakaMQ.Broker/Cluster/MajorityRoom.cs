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

    /// <summary><see cref="StatusCode.Welcome"/> if enough other voters could store all that is logged here, and a bundle more.</summary>
    public StatusCode Check(int bundleBytes = 0)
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

            StatusCode status = peer.Pong is { Disk: { } disk } pong ? CheckMember(pong, disk, bundleBytes) : StatusCode.Welcome;
            withRoom += status == StatusCode.Welcome ? 1 : 0;
            shortage = status == StatusCode.Welcome ? shortage : status;
        }

        return withRoom >= needed ? StatusCode.Welcome : shortage;
    }

    /// <summary>The room that a commit can count on: a voter needs one other, and a replica two. Release 1 reports none.</summary>
    public long FindBytes()
    {
        (long most, long second) = (-1, -1);
        foreach (Peer peer in peers.Up)
        {
            long room = !peer.Member!.IsVoter ? -1
                : peer.Pong!.Disk is { } disk ? Math.Max(0, Math.Min(disk.RoomInLimit, disk.RoomOnDisk))
                : long.MaxValue;
            (most, second) = (Math.Max(most, room), Math.Max(second, Math.Min(most, room)));
        }

        return (local.Self?.IsVoter == true ? most : second) is >= 0 and var bytes ? bytes : long.MaxValue;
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

    private static long BytesAfter(SegmentLog log, long position) =>
        LogFormat.SegmentOf(log.End) - (long)LogFormat.SegmentOf(position) > MaxSegmentsCounted ? log.Bytes : log.BytesAfter(position);

    private StatusCode CheckMember(Pong pong, DiskReport disk, int bundleBytes)
    {
        if (pong.HasAny(DiskTrouble.Paused))
            return StatusCode.DiskFull;

        // The usual case, in which it has room even for all that is stored here.
        int members = peers.All.Count + 1;
        long roomOnDisk = disk.RoomOnDisk - DiskGuard.RoomNeeded(bundleBytes, disk.SegmentBytes);
        if (journal.Logs.Bytes < Math.Min(disk.RoomInLimit, roomOnDisk / members))
            return StatusCode.Welcome;

        long lag = 0;
        foreach (MemberLog member in journal.Logs.All)
            lag += BytesAfter(member.Log, pong.SyncedIn(member.Origin));

        // Every other member may be filling the same room with records that have not been seen here yet.
        long unseen = (members - 1) * BytesAfter(journal.Log, pong.SyncedIn(journal.Self));
        return lag >= disk.RoomInLimit ? StatusCode.DiskLimit
            : lag + unseen > roomOnDisk ? StatusCode.DiskFull
            : StatusCode.Welcome;
    }
}
