using HarakaMQ.Engine.Log;
using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Sessions;

/// <summary>The room for clients' commands: on this broker's disk, and on those of the members that must commit them.</summary>
internal sealed class DiskRoom(Journal journal, DiskGuard disk, IQuorum quorum)
{
    /// <summary><see cref="StatusCode.Welcome"/>, or why publishes wait for disk space.</summary>
    public StatusCode Status => disk.Check() is not StatusCode.Welcome and var own ? own : quorum.CheckOtherDisks();

    /// <summary>How much more may be stored before all publishes wait.</summary>
    public long Bytes => Math.Min(disk.RoomBytes, quorum.FindRoomOnOtherDisks());

    /// <summary>The status that publishers will be given when <see cref="Bytes"/> is used up.</summary>
    public StatusCode NearestBound => Bytes < disk.RoomBytes ? StatusCode.DiskFull : disk.NearestBound;

    public bool TakesPublishes => journal.HasRoom && Status == StatusCode.Welcome;

    /// <summary>Acks pass a full disk because they free it, which they cannot do until they are committed.</summary>
    public bool TakesAcks => journal.HasRoom && (quorum.QuorumState == QuorumState.Majority || Status == StatusCode.Welcome);
}
