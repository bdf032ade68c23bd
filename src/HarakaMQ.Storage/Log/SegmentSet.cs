using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>The segment files in one folder, of which only a few are open at a time.</summary>
internal sealed class SegmentSet : IDisposable
{
    private const int MaxOpenForReading = 32;

    private readonly string _directory;
    private readonly Dictionary<int, Segment> _segments = [];
    private readonly List<Segment> _openForReading = [];

    /// <param name="files">The disk.</param>
    /// <param name="directory">The log's folder.</param>
    /// <param name="only">The segments to load, if not all.</param>
    public SegmentSet(IFileSystem files, string directory, IEnumerable<int>? only = null)
    {
        Files = files;
        _directory = directory;
        only ??= files.ListFiles(directory).Select(name => LogFormat.TryParseFileName(name, out int number) ? number : 0);
        foreach (int number in only.Where(number => number > 0))
            Load(number);
    }

    public IFileSystem Files { get; }

    public Dictionary<int, Segment>.ValueCollection All => _segments.Values;

    public string PathOf(int number) => Path.Combine(_directory, LogFormat.FileName(number));

    public Segment? Find(int number) => _segments.GetValueOrDefault(number);

    public IFile OpenForReading(Segment segment)
    {
        if (segment.File is { } open)
            return open;

        if (_openForReading.Count == MaxOpenForReading)
            Close(_openForReading[0]);

        IFile file = Files.Open(segment.Path);
        try
        {
            segment.File = segment.CompactedBytes is null ? file : new CompactedSegment(file, segment.Path);
        }
        catch
        {
            file.Dispose();
            throw;
        }

        _openForReading.Add(segment);
        return segment.File;
    }

    /// <summary>Where a segment's header says that the previous one ends. Null if the header is bad, or the segment compacted.</summary>
    public long? PreviousEnd(Segment segment)
    {
        Span<byte> header = stackalloc byte[LogFormat.SegmentHeaderBytes];
        int read = OpenForReading(segment).Read(0, header);
        return LogFormat.ReadSegmentHeader(header[..read], segment.Number, segment.Path);
    }

    /// <summary>The parts of a segment that hold records.</summary>
    public Extent[] ExtentsOf(Segment segment) =>
        OpenForReading(segment) is CompactedSegment compacted
            ? [.. compacted.Extents]
            : [new Extent(LogFormat.SegmentHeaderBytes, segment.End - LogFormat.SegmentHeaderBytes)];

    /// <summary>Opens some of the segments with separate handles, for a disk job. May be called on another thread.</summary>
    public SegmentSet OpenAgain(IEnumerable<int> numbers) => new(Files, _directory, numbers);

    /// <summary>Puts a compacted and synced file in a segment's place.</summary>
    public Segment Replace(Segment segment, string replacement)
    {
        Close(segment);
        int length = (int)Files.LengthOf(replacement)!;
        Files.Rename(replacement, segment.Path);
        return _segments[segment.Number] = new Segment(segment.Number, segment.Path, segment.End) { CompactedBytes = length };
    }

    /// <summary>Checks the records of a segment that lie before a position.</summary>
    /// <exception cref="StorageDamagedException">One is bad.</exception>
    public void Verify(int number, long before)
    {
        var reader = new LogReader(this, readAheadBytes: 1024 * 1024);
        foreach (Extent extent in Find(number) is { } segment ? ExtentsOf(segment) : [])
        {
            long position = LogFormat.Position(number, extent.Offset);
            long end = Math.Min(before, LogFormat.Position(number, extent.End));
            while (position < end)
                position += LogFormat.RecordHeaderBytes + reader.Read(position).Length;
        }
    }

    /// <summary>Reads a segment's file as it is, header included.</summary>
    public void ReadRaw(int number, int offset, Span<byte> destination)
    {
        IFile? file = Find(number) is { } segment ? OpenForReading(segment) : null;
        if ((file is CompactedSegment compacted ? compacted.Raw : file)?.Read(offset, destination) != destination.Length)
            throw new StorageDamagedException(PathOf(number), offset, "the file is missing or cut short");
    }

    public StorageDamagedException DamageAt(long position) => new(
        PathOf(LogFormat.SegmentOf(position)),
        LogFormat.OffsetOf(position),
        Find(LogFormat.SegmentOf(position)) is null ? "the file is missing" : "the record there fails its checksum");

    /// <summary>Opens a segment, new or old, and keeps it open until <see cref="Close"/>.</summary>
    public Segment OpenForWriting(int number, int end, int? mappedLength)
    {
        Segment segment = Find(number) ?? new Segment(number, PathOf(number), end);
        Close(segment);
        segment.File = mappedLength is { } length ? Files.OpenMapped(segment.Path, length) : Files.Open(segment.Path);
        segment.End = end;
        return _segments[number] = segment;
    }

    public void Close(Segment segment)
    {
        _openForReading.Remove(segment);
        segment.Close();
    }

    public void Delete(Segment segment)
    {
        Close(segment);
        Files.Delete(segment.Path);
        _segments.Remove(segment.Number);
    }

    public void SyncDirectory() => Files.SyncDirectory(_directory);

    public void Dispose()
    {
        foreach (Segment segment in _segments.Values)
            segment.Close();
        _segments.Clear();
    }

    private void Load(int number)
    {
        string path = PathOf(number);
        if (Files.LengthOf(path) is not { } length)
            return;

        Span<byte> header = stackalloc byte[LogFormat.SegmentHeaderBytes];
        using (IFile file = Files.Open(path))
            file.Read(0, header);
        _segments[number] = LogFormat.ReadCompactedHeader(header, number, path) is { } end
            ? new Segment(number, path, LogFormat.OffsetOf(end)) { CompactedBytes = (int)length }
            : new Segment(number, path, (int)length);
    }
}
