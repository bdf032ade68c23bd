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
    private StatusCode _logged = StatusCode.Welcome;

    /// <summary>The disk's free space, as last measured.</summary>
    public long FreeBytes => _freeBytes;

    /// <summary>How much more may be stored before all publishes wait.</summary>
    public long RoomBytes => Math.Max(0, Math.Min(RoomUnderLimit, RoomOnDisk));

    /// <summary>The status that publishers will be given when <see cref="RoomBytes"/> is used up.</summary>
    public StatusCode NearestBound => RoomUnderLimit <= RoomOnDisk ? StatusCode.DiskLimit : StatusCode.DiskFull;

    public bool HasRoom => Check() == StatusCode.Welcome;

    private long RoomUnderLimit => options.MaxDiskBytes - journal.Logs.Bytes;

    private long RoomOnDisk => _freeBytes - options.ReservedDiskBytes - (journal.Logs.Bytes - _measuredAtBytes);

    /// <summary><see cref="StatusCode.Welcome"/> if there is room, or else why not.</summary>
    public StatusCode Check()
    {
        if (Math.Abs(journal.Logs.Bytes - _measuredAtBytes) >= BytesPerMeasurement)
            Measure();

        return journal.Logs.Bytes >= options.MaxDiskBytes ? StatusCode.DiskLimit
            : RoomOnDisk < 0 ? StatusCode.DiskFull
            : StatusCode.Welcome;
    }

    public void Sweep()
    {
        Measure();
        StatusCode status = Check();
        if (status == _logged)
            return;

        _logged = status;
        if (status == StatusCode.DiskLimit)
            logger.LogDiskLimit(options.MaxDiskBytes);
        else if (status == StatusCode.DiskFull)
            logger.LogDiskFull(options.Directory);
        else
            logger.LogDiskFreed();
    }

    private void Measure()
    {
        _freeBytes = files.FreeBytes(options.Directory);
        _measuredAtBytes = journal.Logs.Bytes;
    }
}
