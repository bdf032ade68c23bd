using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

[Flags]
internal enum DiskTrouble
{
    None = 0,

    /// <summary>Half of its reserve is gone, so no other member may pause and count on this one.</summary>
    Low = 1,

    /// <summary>It copies nothing and does not vote until it has room. Nothing is kept for it.</summary>
    Paused = 2,

    /// <summary>It has given up its state and the records before its applied positions, and needs a checkpoint.</summary>
    Discarded = 4,

    /// <summary>Its syncs are far slower than the other voters', so it is no master and sends its clients away.</summary>
    Slow = 8,

    /// <summary>It copies no more of some member's uncommitted publishes until it has room, and still votes.</summary>
    Declines = 16,

    /// <summary>That member is the one to which this report goes.</summary>
    DeclinesYours = 32,

    /// <summary>A voter declines its log, so it is no master and sends its clients away.</summary>
    Stranded = 64,

    ShortOfRoom = Low | Paused | Discarded | Declines,
}

/// <summary>What a member tells the others of its disk.</summary>
/// <param name="LogBytes">The size of its logs and its index.</param>
/// <param name="RoomOnDisk">Its free space less its reserve.</param>
/// <param name="RoomInLimit">Its <c>MaxDiskBytes</c> less <paramref name="LogBytes"/>.</param>
/// <param name="SegmentBytes">The size of segment that suits its disk.</param>
/// <param name="Trouble">What keeps the others from counting on it.</param>
/// <param name="SyncMicroseconds">The longest of its recent syncs.</param>
internal readonly record struct DiskReport(
    long LogBytes, long RoomOnDisk, long RoomInLimit, int SegmentBytes, DiskTrouble Trouble, long SyncMicroseconds = 0)
{
    public const int Fields = 6;

    public static DiskReport Read(ref MessagePackReader reader) => new(
        reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt32(), (DiskTrouble)reader.ReadInt32(),
        reader.ReadInt64());

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(LogBytes);
        writer.Write(RoomOnDisk);
        writer.Write(RoomInLimit);
        writer.Write(SegmentBytes);
        writer.Write((int)Trouble);
        writer.Write(SyncMicroseconds);
    }
}
