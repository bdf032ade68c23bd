using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>The segment files in one folder, of which only a few are open at a time.</summary>
internal sealed class SegmentSet : IDisposable
{
    private const int MaxOpenForReading = 32;

    private readonly IFileSystem _files;
    private readonly string _directory;
    private readonly Dictionary<int, Segment> _segments = [];
    private readonly List<Segment> _openForReading = [];

    public SegmentSet(IFileSystem files, string directory)
    {
        _files = files;
        _directory = directory;
        foreach (string name in files.ListFiles(directory))
        {
            if (LogFormat.TryParseFileName(name, out int number))
                _segments[number] = new Segment(number, PathOf(number), (int)(files.LengthOf(PathOf(number)) ?? 0));
        }
    }

    public Dictionary<int, Segment>.ValueCollection All => _segments.Values;

    public string PathOf(int number) => Path.Combine(_directory, LogFormat.FileName(number));

    public Segment? Find(int number) => _segments.GetValueOrDefault(number);

    public IFile OpenForReading(Segment segment)
    {
        if (segment.File is { } open)
            return open;

        if (_openForReading.Count == MaxOpenForReading)
            Close(_openForReading[0]);
        _openForReading.Add(segment);
        return segment.File = _files.Open(segment.Path);
    }

    /// <summary>Opens a segment, new or old, and keeps it open until <see cref="Close"/>.</summary>
    public Segment OpenForWriting(int number, int end, int? mappedLength)
    {
        Segment segment = Find(number) ?? new Segment(number, PathOf(number), end);
        Close(segment);
        segment.File = mappedLength is { } length ? _files.OpenMapped(segment.Path, length) : _files.Open(segment.Path);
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
        _files.Delete(segment.Path);
        _segments.Remove(segment.Number);
    }

    public void SyncNames() => _files.SyncDirectory(_directory);

    public void Dispose()
    {
        foreach (Segment segment in _segments.Values)
            segment.Close();
    }
}
