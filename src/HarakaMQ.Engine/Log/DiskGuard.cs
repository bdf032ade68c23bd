using HarakaMQ.Engine.Configuration;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Files;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Log;

/// <summary>Decides when publishes must wait for disk space. Acks never wait: they are what frees it.</summary>
internal sealed class DiskGuard(IFileSystem files, EngineOptions options, Journal journal, ILogger logger)
{
    // Measuring free space costs a system call, so it is repeated only after this much has been written, and at each sweep.
    private const long BytesPerMeasurement = 4 * 1024 * 1024;

    private long _freeBytes;
    private long _measuredAtBytes = -BytesPerMeasurement;
    private (StatusCode Status, bool IsOwn) _logged = (StatusCode.Welcome, false);

    /// <summary>The disk's free space as last measured, less what the logs have grown by since.</summary>
    public long FreeBytes
    {
        get
        {
            long grown = journal.Logs.Bytes - _measuredAtBytes;
            if (Math.Abs(grown) < BytesPerMeasurement)
                return Math.Max(0, _freeBytes - Math.Max(0, grown));

            Measure();
            return _freeBytes;
        }
    }

    /// <summary>What is free for the logs. The next checkpoint is written beside the two that are kept.</summary>
    public long UsableBytes => Math.Max(0, FreeBytes - (journal.Logs.CheckpointBytes / 2));

    /// <summary>How much more may be stored here.</summary>
    public long RoomBytes => Math.Max(0, Math.Min(RoomUnderLimit, RoomOnDisk));

    /// <summary>The status that publishers will be given when <see cref="RoomBytes"/> is used up.</summary>
    public StatusCode NearestBound => RoomUnderLimit <= RoomOnDisk ? StatusCode.DiskLimit : StatusCode.DiskFull;

    public bool HasRoom => Check() == StatusCode.Welcome;

    private long RoomUnderLimit => options.MaxDiskBytes - journal.Logs.Bytes;

    private long RoomOnDisk => UsableBytes - options.ReservedDiskBytes;

    /// <summary><see cref="StatusCode.Welcome"/> if there is room, or else why not.</summary>
    public StatusCode Check(int bundleBytes = 0) => RoomUnderLimit <= 0 ? StatusCode.DiskLimit
        : RoomOnDisk < RoomNeeded(bundleBytes, options.SegmentBytes) ? StatusCode.DiskFull
        : StatusCode.Welcome;

    /// <summary>The last bundle may take half a segment of the reserve, so that all but the largest stop at one point.</summary>
    public static int RoomNeeded(int bundleBytes, int segmentBytes) => Math.Max(0, bundleBytes - (segmentBytes / 2));

    /// <param name="others">Whether enough other members have room.</param>
    public void Sweep(StatusCode others)
    {
        Measure();
        bool isOwn = !HasRoom;
        StatusCode status = isOwn ? Check() : others;
        if ((status, isOwn) == _logged)
            return;

        _logged = (status, isOwn);
        if (status == StatusCode.Welcome)
            logger.LogDiskFreed();
        else if (!isOwn)
            logger.LogOtherDisksFull();
        else if (status == StatusCode.DiskLimit)
            logger.LogDiskLimit(options.MaxDiskBytes);
        else
            logger.LogDiskFull(options.Directory);
    }

    private void Measure()
    {
        _freeBytes = files.FreeBytes(options.Directory);
        _measuredAtBytes = journal.Logs.Bytes;
    }
}
