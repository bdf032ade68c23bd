using System.Buffers.Binary;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>
/// An append-only log of checksummed records in segment files, any of which can be deleted once nothing needs it.
/// Single-threaded, except that a sync runs elsewhere while appends go on: one sync covers every append before it.
/// </summary>
internal sealed class SegmentLog : IDisposable
{
    public const string SyncMarkName = "synced";

    // Mapped segments start small and double, so that a sensor's outbox takes kilobytes.
    private const int FirstMappedBytes = 16 * 1024;

    // Staging saves a second write, which is a system call unless the file is mapped.
    private const int MaxStagedBytes = 16 * 1024;
    private const int MaxStagedMappedBytes = 512;

    private readonly LogOptions _options;
    private readonly SegmentSet _segments;
    private readonly WatermarkFile _syncMark;
    private readonly List<Segment> _unsynced = [];
    private readonly GroupCommit _commit;
    private byte[] _staging = [];
    private Segment _tail = null!;
    private int _tailCapacity;
    private bool _hasNewFiles;
    private volatile IOException? _lostHeader;

    private SegmentLog(IFileSystem files, string directory, LogOptions options)
    {
        files.CreateDirectory(directory);
        foreach (string name in files.ListFiles(directory).Where(
            name => name.EndsWith(ChecksummedFile.TemporarySuffix, StringComparison.Ordinal)))
        {
            files.Delete(Path.Combine(directory, name));
        }

        _options = options;
        _segments = new SegmentSet(files, directory);
        _syncMark = new WatermarkFile(files, Path.Combine(directory, SyncMarkName), mapped: options.Mapped);
        _commit = new GroupCommit(this);
    }

    /// <summary>The position after the last record.</summary>
    public long End => _tail.EndPosition;

    /// <summary>Everything before this position survives a power cut.</summary>
    public long Synced => _syncMark.Value.Position;

    public bool IsSyncing { get; private set; }

    /// <summary>How much was appended that no finished sync covers.</summary>
    public long UnsyncedBytes { get; private set; }

    /// <summary>The position from which no segment has been deleted or compacted.</summary>
    public long Start
    {
        get
        {
            int first = _tail.Number;
            while (_segments.Find(first - 1) is { CompactedBytes: null })
                first--;
            return LogFormat.SegmentStart(first);
        }
    }

    /// <summary>The first segment that a sync has yet to close.</summary>
    public int FirstUnsynced => _unsynced[0].Number;

    /// <summary>What recovery truncated, in words for the operator, or null.</summary>
    public string? TruncationNotice { get; private set; }

    /// <summary>The numbers of the segments that exist, in no particular order.</summary>
    public IEnumerable<int> SegmentNumbers => _segments.All.Select(segment => segment.Number);

    public int SegmentCount => _segments.All.Count;

    /// <summary>The bytes of all segments, not counting preallocated space.</summary>
    public long Bytes { get; private set; }

    /// <summary>
    /// Opens or creates a log, and passes the records from <paramref name="from"/> on (0 for all) to <paramref name="visit"/>.
    /// </summary>
    /// <exception cref="StorageDamagedException">A synced record is bad. The folder is left as it was.</exception>
    public static SegmentLog Open(IFileSystem files, string directory, LogOptions options, long from = 0, RecordVisitor? visit = null)
    {
        var log = new SegmentLog(files, directory, options);
        try
        {
            log.Recover(Math.Max(from, LogFormat.FirstPosition), visit);
            return log;
        }
        catch
        {
            log.Dispose();
            throw;
        }
    }

    public LogReader CreateReader(int readAheadBytes) => new(_segments, readAheadBytes);

    /// <summary>Appends one record, given in two parts, and returns its position.</summary>
    public long Append(ReadOnlySpan<byte> first, ReadOnlySpan<byte> second = default)
    {
        int length = first.Length + second.Length;
        ArgumentOutOfRangeException.ThrowIfZero(length);
        ArgumentOutOfRangeException.ThrowIfGreaterThan(length, LogFormat.MaxRecordBytes);
        ThrowIfHeaderIsLost();

        int total = LogFormat.RecordHeaderBytes + length;
        if (total > _tailCapacity - _tail.End)
            Roll(total);

        // A large second part is written from where it is, and everything else in one piece.
        ReadOnlySpan<byte> unstaged = second.Length > (_options.Mapped ? MaxStagedMappedBytes : MaxStagedBytes) ? second : default;
        Span<byte> staged = Staging(total - unstaged.Length);
        Span<byte> payload = staged[LogFormat.RecordHeaderBytes..];
        first.CopyTo(payload);
        second[unstaged.Length..].CopyTo(payload[first.Length..]);

        long position = End;
        Invariant.Assert(position >= Synced, "An append never overwrites a synced record.");
        BinaryPrimitives.WriteInt32LittleEndian(staged, length);
        BinaryPrimitives.WriteUInt32LittleEndian(staged[4..], Crc32C.Of(unstaged, LogFormat.Checksum(position, payload)));
        _tail.File!.Write(_tail.End, staged);
        if (!unstaged.IsEmpty)
            _tail.File.Write(_tail.End + staged.Length, unstaged);

        _options.Cache?.Add(this, position, staged, unstaged);
        _tail.End += total;
        Bytes += total;
        UnsyncedBytes += total;

        // A full segment is closed at once, or it could not be deleted until the next append.
        if (!_options.Mapped && _tail.End >= _options.SegmentBytes)
            Roll(0);
        return position;
    }

    /// <summary>Ends the last segment here, where the log that this one replicates ended it.</summary>
    public void CloseSegment() => Roll(0);

    /// <summary>The position at which a segment ends, or null if there is no such segment.</summary>
    public long? EndOf(int segment) => _segments.Find(segment)?.EndPosition;

    /// <summary>The length of a segment's file, or zero if there is none.</summary>
    public long StoredBytesOf(int segment) => _segments.Find(segment)?.StoredBytes ?? 0;

    /// <summary>What is stored from a position on. The cost follows the number of segments between it and the end.</summary>
    public long BytesAfter(long position)
    {
        long bytes = Math.Max(0, StoredBytesOf(LogFormat.SegmentOf(position)) - LogFormat.OffsetOf(position));
        for (int segment = LogFormat.SegmentOf(position) + 1; segment <= _tail.Number; segment++)
            bytes += StoredBytesOf(segment);
        return bytes;
    }

    /// <summary>Skips the ends of segments, to where the record at or after <paramref name="cursor"/> starts or will start.</summary>
    public long SkipSegmentEnds(long cursor, long end)
    {
        while (cursor < end && EndOf(LogFormat.SegmentOf(cursor)) == cursor)
            cursor = LogFormat.SegmentStart(LogFormat.SegmentOf(cursor) + 1);
        return cursor;
    }

    /// <summary>The error for a record that must exist and cannot be read.</summary>
    public StorageDamagedException DamageAt(long position) => _segments.DamageAt(position);

    /// <summary>A segment as it is now, with a handle that a deletion or compaction leaves valid. Null if there is none.</summary>
    public Segment? OpenForLoad(int number) => _segments.Find(number) is { } it
        ? new Segment(number, it.Path, it.End) { CompactedBytes = it.CompactedBytes, File = _segments.Files.Open(it.Path) }
        : null;

    /// <inheritdoc cref="SegmentSet.OpenAgain"/>
    public SegmentSet OpenAgain(IEnumerable<int> segments) => _segments.OpenAgain(segments);

    /// <summary>Starts to rewrite a synced segment that recovery will never read again. It must not be deleted meanwhile.</summary>
    public IDiskJob BeginCompaction(int segment, Func<int, bool> isNeeded, Func<bool> mayReplace)
    {
        Invariant.Assert(segment < LogFormat.SegmentOf(Synced), "Only a closed and synced segment is compacted.");
        return new SegmentCompaction(_segments, segment, isNeeded, mayReplace, freed => Bytes -= freed);
    }

    /// <summary>Starts a sync if there is anything to sync, and none is under way.</summary>
    public IDiskJob? PollSync() => !IsSyncing && End > Synced ? BeginSync() : null;

    /// <summary>Starts a sync of all that was appended, except the segments wholly before <paramref name="neededFrom"/>.</summary>
    /// <param name="neededFrom">A position before which the log will never again be opened.</param>
    /// <param name="withMark">Whether to sync the previous sync's watermark too, rather than leave it to the system's writeback.</param>
    public IDiskJob BeginSync(long neededFrom = 0, bool withMark = false)
    {
        if (IsSyncing)
            throw new InvalidOperationException("A sync is running, or one has failed.");

        IsSyncing = true;
        _commit.Prepare(neededFrom, withMark);
        return _commit;
    }

    /// <summary>Syncs on this thread, watermark included, as before closing.</summary>
    public void SyncNow()
    {
        if (End > Synced)
            BeginSync().RunInline();
        if (_syncMark.IsDirty)
            _syncMark.SyncNow();
    }

    /// <summary>Deletes the segments that lie wholly before a synced position, except those that <paramref name="keep"/> names.</summary>
    public void DeleteBefore(long position, Func<int, bool>? keep = null) =>
        DeleteSegments(LogFormat.SegmentOf(Math.Min(position, Synced)), keep);

    /// <summary>Deletes the segments wholly before a position from which the log will always be opened, whether synced or not.</summary>
    public void AbandonBefore(long position)
    {
        Invariant.Assert(!IsSyncing, "A segment is not deleted while it is synced.");
        int limit = LogFormat.SegmentOf(position);
        _unsynced.RemoveAll(segment => segment.Number < limit);
        DeleteSegments(limit, keep: null);
    }

    public void Dispose()
    {
        _segments.Dispose();
        _syncMark.Dispose();
    }

    private void DeleteSegments(int limit, Func<int, bool>? keep)
    {
        foreach (Segment segment in _segments.All.Where(segment => segment.Number < limit && keep?.Invoke(segment.Number) != true).ToList())
        {
            Invariant.Assert(!_unsynced.Contains(segment), "A segment is not deleted while it is written or synced.");
            _segments.Delete(segment);
            Bytes -= segment.StoredBytes;
        }

        AssertInvariants();
    }

    private void Recover(long from, RecordVisitor? visit)
    {
        // The mark goes back first, so that a crash while the rest is dropped leaves a torn tail, and not damage.
        if (_options.EndsAtStart && Synced > from)
        {
            _syncMark.Write(new Watermark(from));
            _syncMark.SyncNow();
        }

        var recovery = new LogRecovery(_segments, from, Synced);
        recovery.Scan(visit, readsRecords: !_options.EndsAtStart);
        bool hadNoMark = _syncMark.IsBlank;
        if (hadNoMark && !_options.EndsAtStart)
            recovery.RefuseToTruncate();
        recovery.Repair();
        TruncationNotice = recovery.TruncationNotice;

        int end = LogFormat.OffsetOf(recovery.End);
        OpenTail(LogFormat.SegmentOf(recovery.End), end, Math.Max(end, Math.Min(FirstMappedBytes, _options.SegmentBytes)));
        if (recovery.TailIsMissing)
            WriteHeader(previousEnd: 0);
        _tail.File!.Truncate(end);
        _tail.File.Sync();
        _segments.SyncDirectory();
        _syncMark.Write(new Watermark(End));
        if (hadNoMark)
            SyncNow();
        Bytes = _segments.All.Sum(segment => (long)segment.StoredBytes);
        AssertInvariants();
    }

    private void AssertInvariants()
    {
        if (!Invariant.AreChecked)
            return;

        Invariant.Assert(Synced <= End, "The sync watermark is not past the end of the log.");
        Invariant.Assert(UnsyncedBytes >= 0, "A sync covers only bytes that were appended.");
        Invariant.Assert(End > Synced || UnsyncedBytes == 0, "A log that is synced to its end has no unsynced bytes.");
        Invariant.Assert(
            _unsynced.Select(segment => segment.Number).SequenceEqual(Enumerable.Range(_unsynced[0].Number, _unsynced.Count))
                && _unsynced[^1] == _tail && _unsynced[0].Number == Math.Max(LogFormat.SegmentOf(Synced), LogFormat.SegmentOf(Start)),
            "The segments that are left from the sync watermark to the tail are contiguous.");
        Invariant.Assert(_unsynced.TrueForAll(segment => segment.File is not null), "A segment stays open until it is synced.");
        Invariant.Assert(Bytes == _segments.All.Sum(segment => (long)segment.StoredBytes), "A log's size is the sum of its segments'.");
    }

    private void Roll(int recordBytes)
    {
        long previousEnd = End;
        int doubled = (int)Math.Min(2L * _tailCapacity, _options.SegmentBytes);
        OpenNextTail(Math.Max(doubled, LogFormat.SegmentHeaderBytes + recordBytes));
        WriteHeader(previousEnd);
        Bytes += LogFormat.SegmentHeaderBytes;
        _hasNewFiles = true;
        Invariant.Assert(End > previousEnd, "Positions rise from one segment to the next.");
    }

    private void OpenNextTail(int mappedLength)
    {
        try
        {
            OpenTail(_tail.Number + 1, LogFormat.SegmentHeaderBytes, mappedLength);
        }
        catch (IOException error) when (PhysicalFileSystem.IsDiskFull(error))
        {
            _segments.Files.Delete(_segments.PathOf(_tail.Number + 1));
            throw;
        }
    }

    private void OpenTail(int number, int end, int mappedLength)
    {
        _tail = _segments.OpenForWriting(number, end, _options.Mapped ? mappedLength : null);
        _tailCapacity = _options.Mapped ? (int)_tail.File!.Length : int.MaxValue;
        _unsynced.Add(_tail);
    }

    private void WriteHeader(long previousEnd)
    {
        Span<byte> header = stackalloc byte[LogFormat.SegmentHeaderBytes];
        LogFormat.WriteSegmentHeader(header, _tail.Number, previousEnd);
        try
        {
            _tail.File!.Write(0, header);
        }
        catch (IOException error)
        {
            _lostHeader = error;
            throw;
        }
    }

    // A log goes on after a failed append, but nothing that follows a lost header could be read.
    private void ThrowIfHeaderIsLost()
    {
        if (_lostHeader is { } cause)
            throw new IOException($"A segment's header could not be written. {cause.Message}", cause);
    }

    private Span<byte> Staging(int length)
    {
        if (length > _staging.Length)
            _staging = new byte[Math.Max(length, 2 * _staging.Length)];
        return _staging.AsSpan(0, length);
    }

    /// <summary>The one sync that can be under way. If it fails, <see cref="IsSyncing"/> stays set, and so no other can start.</summary>
    private sealed class GroupCommit(SegmentLog log) : IDiskJob
    {
        private readonly List<IFile> _files = [];
        private long _through;
        private long _bytes;
        private bool _withDirectory;
        private bool _withMark;

        public void Prepare(long neededFrom, bool withMark)
        {
            _through = log.End;
            _bytes = log.UnsyncedBytes;
            _withDirectory = log._hasNewFiles;
            log._hasNewFiles = false;
            _withMark = withMark && log._syncMark.IsDirty;
            if (_withMark)
                log._syncMark.Freeze();

            _files.Clear();
            foreach (Segment segment in log._unsynced)
            {
                if (segment.Number >= LogFormat.SegmentOf(neededFrom) && segment.EndPosition > log.Synced)
                    _files.Add(segment.File!);
            }
        }

        // Never retry a failed sync: Linux may have marked the pages clean, so a retry could succeed with nothing written.
        public void Run()
        {
            log.ThrowIfHeaderIsLost();
            foreach (IFile file in _files)
                file.Sync();
            if (_withDirectory)
                log._segments.SyncDirectory();
            if (_withMark)
                log._syncMark.Sync();
        }

        public void Complete()
        {
            Invariant.Assert(log.IsSyncing, "A sync completes once.");
            Invariant.Assert(_through >= log.Synced, "The sync watermark never goes back.");
            log._syncMark.Write(new Watermark(_through));
            while (log._unsynced[0].Number < LogFormat.SegmentOf(_through))
            {
                log._segments.Close(log._unsynced[0]);
                log._unsynced.RemoveAt(0);
            }

            log.UnsyncedBytes -= _bytes;
            log.IsSyncing = false;
            log.AssertInvariants();
        }
    }
}
