using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Client.Core.GuaranteedDelivery.Segments;

/// <summary>A confirmed segment whose file is still mapped.</summary>
internal sealed record UsedSegment(string Path, IFile File);

/// <summary>
/// The file system as an outbox's <see cref="SegmentLog"/> sees it. During recovery every call goes to the disk. After that none
/// waits for it: segments are mapped before the log asks for them, and closing and deleting them is left to disk jobs.
/// </summary>
internal sealed class SegmentCache : IFileSystem, IDisposable
{
    private const int BlockBytes = 64 * 1024;
    private const int MaxRecycled = 8;

    private readonly IFileSystem _disk;
    private readonly string _directory;
    private readonly Dictionary<int, CachedSegment> _segments = [];

    // Spare segments that a killed process left behind. Recovery would report them as torn writes, so it is not shown them.
    private readonly int[] _leftSpares;
    private readonly Stack<UsedSegment> _recycled = new();
    private List<IFile> _toClose = [];
    private List<string> _toDelete = [];
    private (int First, int Last) _window;
    private bool _isRecovering = true;
    private bool _hasUnpinned;
    private bool _isLoading;
    private CleanupJob? _cleanup;

    public SegmentCache(IFileSystem disk, string directory)
    {
        _disk = disk;
        _directory = directory;
        _leftSpares = [.. disk.ListFiles(directory).Select(NumberOf).Where(number => number > 0).OrderDescending().TakeWhile(IsAllZeros)];
    }

    /// <summary>The first segment, from the window's start on, that cannot be read yet. <see cref="int.MaxValue"/> if none.</summary>
    public int FirstUnmapped { get; private set; } = int.MaxValue;

    /// <summary>Whether segments are about to be deleted, which frees disk.</summary>
    public bool IsDeleting => _toDelete.Count > 0 || _cleanup is { Paths.Count: > 0 };

    /// <summary>How many segments disk jobs have deleted.</summary>
    public long Deleted { get; private set; }

    /// <summary>While set, a segment of this size that the log deletes is kept mapped for <see cref="TakeRecycled"/>.</summary>
    public int? RecycledBytes { get; set; }

    public bool HasRecycled => _recycled.Count > 0;

    public UsedSegment? TakeRecycled(int minBytes) =>
        _recycled.TryPeek(out UsedSegment? used) && used.File.Length >= minBytes ? _recycled.Pop() : null;

    public void DeleteRecycled()
    {
        while (_recycled.TryPop(out UsedSegment? used))
        {
            _toClose.Add(used.File);
            _toDelete.Add(used.Path);
        }
    }

    public string PathOf(int number) => Path.Combine(_directory, LogFormat.FileName(number));

    /// <summary>Closes the files that recovery only read. From here on the log's calls do not go to the disk.</summary>
    public void EndRecovery()
    {
        foreach (CachedSegment segment in _segments.Values.Where(segment => !segment.IsPinned))
            Release(segment);
        foreach (int number in _leftSpares.Where(number => !_segments.ContainsKey(number)))
            _disk.Delete(PathOf(number));
        _isRecovering = false;
    }

    /// <summary>Takes over the mapped file of the segment that the log is about to begin.</summary>
    public void AddTail(int number, IFile file) => _segments.Add(number, new CachedSegment(Release) { File = file });

    /// <summary>Says which segments must be readable. Others are unmapped once the log has synced them.</summary>
    public void SetWindow(int first, int last)
    {
        Invariant.Assert(first >= _window.First && last >= _window.Last, "The window of mapped segments only moves forward.");
        if (_window == (first, last) && !_hasUnpinned)
            return;

        _window = (first, last);
        _hasUnpinned = false;
        foreach ((int number, CachedSegment segment) in _segments)
        {
            bool isOutsideWindow = number < first || number > last;
            if (isOutsideWindow && segment is { IsPinned: false, File: { } file })
            {
                _toClose.Add(file);
                segment.File = null;
            }
        }

        FindFirstUnmapped();
    }

    /// <summary>Starts to map the next segment of the window, if one is not mapped and no other is being mapped.</summary>
    public IDiskJob? PollLoad()
    {
        if (_isLoading || FirstUnmapped > _window.Last)
            return null;

        _isLoading = true;
        return new LoadJob(this, FirstUnmapped);
    }

    /// <summary>Starts to close and delete what the log is done with.</summary>
    public IDiskJob? PollCleanup()
    {
        if (_cleanup is not null || _toClose.Count + _toDelete.Count == 0)
            return null;

        _cleanup = new CleanupJob(this, _toClose, _toDelete);
        _toClose = [];
        _toDelete = [];
        return _cleanup;
    }

    public IReadOnlyList<string> ListFiles(string directory) =>
        [.. _disk.ListFiles(directory).Where(name => !_leftSpares.Contains(NumberOf(name)))];

    public IFile Open(string path)
    {
        if (FindOrAdd(path) is not { } segment)
            return _disk.Open(path);

        if (_isRecovering)
            segment.File ??= _disk.Open(path);
        return segment;
    }

    /// <summary>After recovery, gives the file from <see cref="AddTail"/>, whatever its length.</summary>
    public IFile OpenMapped(string path, long length)
    {
        if (FindOrAdd(path) is not { } segment)
            return _disk.OpenMapped(path, length);

        if (_isRecovering)
            segment.File = _disk.OpenMapped(path, length);
        segment.IsPinned = true;
        return segment;
    }

    public void Delete(string path)
    {
        if (_segments.Remove(NumberOf(path), out CachedSegment? segment) && segment.File is { } file)
        {
            if (file.Length == RecycledBytes && _recycled.Count < MaxRecycled)
            {
                _recycled.Push(new UsedSegment(path, file));
                return;
            }

            _toClose.Add(file);
        }

        if (_isRecovering)
            _disk.Delete(path);
        else
            _toDelete.Add(path);
    }

    // The log calls the rest only during recovery or from its sync job.
    public void CreateDirectory(string path) => _disk.CreateDirectory(path);

    public IReadOnlyList<string> ListDirectories(string directory) => _disk.ListDirectories(directory);

    public void DeleteDirectory(string path) => _disk.DeleteDirectory(path);

    public long? LengthOf(string path) => _disk.LengthOf(path);

    public void Rename(string from, string to) => _disk.Rename(from, to);

    public void SyncDirectory(string path) => _disk.SyncDirectory(path);

    public IDisposable? TryLock(string directory) => _disk.TryLock(directory);

    public long FreeBytes(string directory) => _disk.FreeBytes(directory);

    public void Dispose()
    {
        DeleteRecycled();
        _toClose.ForEach(file => file.Dispose());
        foreach (CachedSegment segment in _segments.Values)
            segment.File?.Dispose();
    }

    /// <summary>Zero if the file is not a segment.</summary>
    private static int NumberOf(string path) => LogFormat.TryParseFileName(Path.GetFileName(path), out int number) ? number : 0;

    private CachedSegment? FindOrAdd(string path)
    {
        if (NumberOf(path) is not (> 0 and var number))
            return null;

        if (!_segments.TryGetValue(number, out CachedSegment? segment))
            _segments[number] = segment = new CachedSegment(Release);
        return segment;
    }

    private void Release(CachedSegment segment)
    {
        _hasUnpinned |= segment.IsPinned;
        segment.IsPinned = false;
        if (_isRecovering)
        {
            segment.File?.Dispose();
            segment.File = null;
        }
    }

    private void FindFirstUnmapped()
    {
        FirstUnmapped = int.MaxValue;
        foreach ((int number, CachedSegment segment) in _segments)
        {
            if (number >= _window.First && segment.File is null)
                FirstUnmapped = Math.Min(FirstUnmapped, number);
        }
    }

    private bool IsAllZeros(int number)
    {
        using IFile file = _disk.Open(PathOf(number));
        Span<byte> block = stackalloc byte[4096];
        for (long offset = 0; file.Read(offset, block) is > 0 and int read; offset += read)
        {
            if (block[..read].ContainsAnyExcept((byte)0))
                return false;
        }

        return true;
    }

    private sealed class LoadJob(SegmentCache cache, int number) : IDiskJob
    {
        private IFile? _mapped;

        public void Run()
        {
            string path = cache.PathOf(number);
            if (cache._disk.LengthOf(path) is not (> 0 and var length))
                throw new StorageDamagedException(path, 0, "the file is missing or empty");

            // Reading the file first fills the page cache, and turns a bad sector into an exception instead of a fatal page fault.
            using (IFile file = cache._disk.Open(path))
            {
                byte[] block = new byte[Math.Min(length, BlockBytes)];
                for (long offset = 0; offset < length; offset += block.Length)
                    file.Read(offset, block);
            }

            _mapped = cache._disk.OpenMapped(path, length);
        }

        public void Complete()
        {
            Invariant.Assert(number >= cache._window.First, "A segment is not confirmed before it has been read.");
            cache._segments[number].File = _mapped;
            cache._isLoading = false;
            cache.FindFirstUnmapped();
        }
    }

    private sealed class CleanupJob(SegmentCache cache, List<IFile> files, List<string> paths) : IDiskJob
    {
        public List<string> Paths => paths;

        // Close first: Windows cannot delete a mapped file.
        public void Run()
        {
            files.ForEach(file => file.Dispose());
            paths.ForEach(cache._disk.Delete);
        }

        public void Complete()
        {
            cache.Deleted += paths.Count;
            cache._cleanup = null;
        }
    }
}
