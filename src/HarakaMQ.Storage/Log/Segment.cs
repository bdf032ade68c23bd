using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>One file of a log.</summary>
internal sealed class Segment(int number, string path, int end)
{
    public int Number { get; } = number;

    public string Path { get; } = path;

    /// <summary>The offset after the last record. For a segment that recovery did not read, the file's length.</summary>
    public int End { get; set; } = end;

    /// <summary>The file's length, if it was rewritten as a <see cref="CompactedSegment"/>.</summary>
    public int? CompactedBytes { get; init; }

    public int StoredBytes => CompactedBytes ?? End;

    /// <summary>Null while the file is closed.</summary>
    public IFile? File { get; set; }

    public long EndPosition => LogFormat.Position(Number, End);

    public void Close()
    {
        File?.Dispose();
        File = null;
    }
}
