using System.Runtime.ExceptionServices;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Client.Core.GuaranteedDelivery.Segments;

/// <summary>
/// The log's next segment, which a disk job creates, fills with zeros and maps before the log rolls over to it. It has its final name
/// from the start, because a rename could wait for the disk too.
/// </summary>
internal sealed class SpareSegment(IFileSystem disk, SegmentCache cache) : IDisposable
{
    // The size to try when the disk has no room for the preferred one.
    private const int SmallestBytes = 16 * 1024;

    private IFile? _file;
    private string _path = "";

    // The size that a caller is waiting for, or zero.
    private int _neededBytes;
    private bool _isPreparing;
    private bool _mayPrepareAhead = true;
    private Exception? _failure;
    private bool _isReserved;
    private bool _mustReportFailure;

    /// <summary>Whether a request has been neither met nor failed yet.</summary>
    public bool IsRequested => _neededBytes > 0;

    /// <summary>Whether the spare is ready with at least this size. If not, a disk job will see to it: ask again after that.</summary>
    /// <exception cref="IOException">The job for the previous request failed.</exception>
    public bool TryReserve(int bytes)
    {
        if (_file?.Length >= bytes)
            return true;

        if (_mustReportFailure)
        {
            _mustReportFailure = false;
            ExceptionDispatchInfo.Throw(_failure!);
        }

        _isReserved = true;
        _neededBytes = bytes;
        return false;
    }

    /// <summary>Has a disk job try to make the spare. Its failure is told only by <see cref="ThrowIfFailed"/>.</summary>
    public void Request(int bytes)
    {
        if (_file is null)
            _neededBytes = Math.Max(_neededBytes, bytes);
    }

    /// <summary>Throws why the last attempt failed, if it did.</summary>
    public void ThrowIfFailed()
    {
        if (_failure is not null)
            ExceptionDispatchInfo.Throw(_failure);
    }

    /// <param name="isDue">Whether the log's tail is filling up, so that the spare should be made before anyone waits for it.</param>
    public bool NeedsJob(bool isDue)
    {
        bool isWanted = _neededBytes > 0 || (_file is null && isDue && _mayPrepareAhead);
        return isWanted && !_isPreparing && !(_failure is not null && cache.IsDeleting);
    }

    /// <summary>Starts to create the spare, or to extend one that is too small for a large record.</summary>
    public IDiskJob BeginPrepare(int number, int preferredBytes)
    {
        _path = cache.PathOf(number);
        _isPreparing = true;
        var job = new PrepareJob(this, disk, _file, _neededBytes, preferredBytes, cache.Deleted)
        {
            Used = _file is null ? cache.TakeRecycled(_neededBytes) : null,
        };
        _file = null;
        return job;
    }

    public IFile Take()
    {
        Invariant.Assert(_file is not null, "The log rolls over only to a segment that was reserved.");
        IFile file = _file;
        _file = null;
        return file;
    }

    /// <summary>Deletes an unused spare on this thread, before closing.</summary>
    public void Discard()
    {
        if (_file is null)
            return;

        Take().Dispose();
        disk.Delete(_path);
    }

    public void Dispose() => _file?.Dispose();

    private void HandlePrepared(IFile file)
    {
        _file = file;
        _failure = null;
        _mustReportFailure = false;
        _mayPrepareAhead = true;
        if (file.Length >= _neededBytes)
            (_neededBytes, _isReserved) = (0, false);
    }

    private void HandleFailure(Exception failure, bool wasNeeded, long deletedAtStart)
    {
        _failure = failure;
        _mayPrepareAhead = false;

        // If segments were deleted meanwhile, the disk may have room by now, so the request stays for another attempt.
        bool hasFreedDisk = cache.IsDeleting || cache.Deleted != deletedAtStart;
        if (wasNeeded && !hasFreedDisk)
        {
            _mustReportFailure = _isReserved;
            (_neededBytes, _isReserved) = (0, false);
        }
    }

    /// <summary>Keeps its failure for the caller who needs the segment. A job that threw would end the connection.</summary>
    private sealed class PrepareJob(
        SpareSegment spare, IFileSystem disk, IFile? tooSmall, int neededBytes, int preferredBytes, long deletedAtStart) : IDiskJob
    {
        private IFile? _file;
        private Exception? _failure;

        /// <summary>A segment to use again. A new file's pages cost the kernel more than all else that a busy publisher does.</summary>
        public UsedSegment? Used { get; init; }

        public void Run()
        {
            if (Used is not null && TryRecycle(Used))
                return;

            tooSmall?.Dispose();
            if (!TryMap(Math.Max(preferredBytes, neededBytes)) && PhysicalFileSystem.IsDiskFull(_failure!))
                TryMap(Math.Max(SmallestBytes, neededBytes));
        }

        public void Complete()
        {
            spare._isPreparing = false;
            if (_file is not null)
                spare.HandlePrepared(_file);
            else
                spare.HandleFailure(_failure!, wasNeeded: neededBytes > 0, deletedAtStart);
        }

        // Zeroing comes first, since recovery would take old records under the new name for a torn write.
        private bool TryRecycle(UsedSegment used)
        {
            try
            {
                used.File.Truncate(0);
                disk.Rename(used.Path, spare._path);
                _file = used.File;
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                used.File.Dispose();
                disk.Delete(used.Path);
            }

            return _file is not null;
        }

        private bool TryMap(int bytes)
        {
            try
            {
                _file = disk.OpenMapped(spare._path, bytes);
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                _failure = error;

                // Delete the partly preallocated file: the outbox's other log may need that space.
                if (PhysicalFileSystem.IsDiskFull(error))
                    disk.Delete(spare._path);
            }

            return _file is not null;
        }
    }
}
