using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Sessions;

/// <summary>The room for clients' commands: on this broker's disk, and on those of the members that must commit them.</summary>
internal sealed class DiskRoom(Journal journal, DiskGuard disk, IQuorum quorum, EngineOptions options)
{
    /// <summary><see cref="StatusCode.Welcome"/>, or why publishes wait for disk space.</summary>
    public StatusCode Status => Check(bundleBytes: 0);

    /// <summary>How much more may be stored before all publishes wait.</summary>
    public long Bytes => Math.Min(disk.RoomBytes, quorum.FindRoomOnOtherDisks());

    /// <summary>The status that publishers will be given when <see cref="Bytes"/> is used up.</summary>
    public StatusCode NearestBound => Bytes < disk.RoomBytes ? StatusCode.DiskFull : disk.NearestBound;

    public bool TakesPublishes => journal.HasRoom && Status == StatusCode.Welcome;

    /// <summary>Acks pass a full disk because they free it, which they cannot do until they are committed.</summary>
    public bool TakesAcks => journal.HasRoom && (quorum.QuorumState == QuorumState.Majority || Status == StatusCode.Welcome);

    /// <summary>As <see cref="Status"/>, for a bundle that may be too large for what is left.</summary>
    public StatusCode Check(int bundleBytes) =>
        disk.Check(bundleBytes) is not StatusCode.Welcome and var own ? own : quorum.CheckOtherDisks(bundleBytes);

    /// <summary>
    /// Only a closed segment can be freed, so the open one must not take the last of the room. A member that its cluster may yet reject
    /// leaves its log as it is.
    /// </summary>
    public void Sweep()
    {
        long openBytes = LogFormat.OffsetOf(journal.Log.End) - LogFormat.SegmentHeaderBytes;
        if (quorum.IsCurrent && openBytes > Math.Max(options.SegmentBytes / 64, Bytes / 4))
            journal.Log.CloseSegment();
    }
}
