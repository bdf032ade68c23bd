using HarakaMQ.Protocol;
using HarakaMQ.Storage.Files;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.State;

/// <summary>Decides when publishes must wait for disk space. Acks never wait: they are what frees it.</summary>
internal sealed class DiskGuard(IFileSystem files, BrokerOptions options, Journal journal, ILogger logger)
{
    // Asking the system costs a call, so it is asked again only after this much has been written, and at each sweep.
    private const long BytesPerMeasurement = 4 * 1024 * 1024;

    private long _freeBytes;
    private long _measuredAtBytes = -BytesPerMeasurement;
    private Verdict _logged = Verdict.Welcome;

    /// <summary>As last measured.</summary>
    public long FreeBytes => _freeBytes;

    /// <summary><see cref="Verdict.Welcome"/> if there is room, or else why not.</summary>
    public Verdict Check()
    {
        if (Math.Abs(journal.Logs.Bytes - _measuredAtBytes) >= BytesPerMeasurement)
            Measure();

        return journal.Logs.Bytes >= options.MaxDiskBytes ? Verdict.DiskLimit
            : _freeBytes < options.ReservedDiskBytes ? Verdict.DiskFull
            : Verdict.Welcome;
    }

    public void Sweep()
    {
        Measure();
        Verdict verdict = Check();
        if (verdict == _logged)
            return;

        _logged = verdict;
        if (verdict == Verdict.DiskLimit)
            logger.LogDiskLimit(options.MaxDiskBytes);
        else if (verdict == Verdict.DiskFull)
            logger.LogDiskFull(options.Directory);
        else
            logger.LogDiskFreed();
    }

    private void Measure() => (_freeBytes, _measuredAtBytes) = (files.FreeBytes(options.Directory), journal.Logs.Bytes);
}
