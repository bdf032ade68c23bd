using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>
/// Rewrites one closed segment without the records that nothing needs, if that at least halves it. Both versions serve every
/// reader, so a crash may leave either.
/// </summary>
/// <param name="segments">The log's own set, which only <see cref="Complete"/> touches.</param>
/// <param name="number">The segment.</param>
/// <param name="isNeeded">Whether the record at an offset is live. Called on the job's thread.</param>
/// <param name="mayReplace">Whether the original may still be replaced. Called by <see cref="Complete"/>.</param>
/// <param name="freed">Receives the number of bytes freed.</param>
internal sealed class SegmentCompaction(
    SegmentSet segments, int number, Func<int, bool> isNeeded, Func<bool> mayReplace, Action<long> freed) : IDiskJob
{
    private bool _isWritten;

    private IFileSystem Files => segments.Files;

    private string TemporaryPath => segments.PathOf(number) + ChecksummedFile.TemporarySuffix;

    public void Run()
    {
        using SegmentSet own = segments.OpenAgain([number]);
        Segment segment = own.Find(number)!;
        var reader = new LogReader(own, readAheadBytes: 64 * 1024);
        List<Extent> kept = [];
        foreach (Extent extent in own.ExtentsOf(segment))
        {
            for (int offset = extent.Offset, length; offset < extent.End; offset += length)
            {
                // Give up on damage without reporting it: the record may be dead, and a reader that needs it will report it.
                if (!reader.TryRead(LogFormat.Position(number, offset), out ReadOnlySpan<byte> payload))
                    return;
                length = LogFormat.RecordHeaderBytes + payload.Length;
                if (isNeeded(offset))
                    CompactedSegment.Keep(kept, offset, length);
            }
        }

        if (2 * kept.Sum(extent => (long)extent.Length) > segment.StoredBytes)
            return;

        Files.Delete(TemporaryPath);
        using IFile target = Files.Open(TemporaryPath);
        CompactedSegment.Write(target, segment, own.OpenForReading(segment), kept);
        _isWritten = true;
    }

    public void Complete()
    {
        if (_isWritten && segments.Find(number) is { } original && mayReplace())
            freed(original.StoredBytes - segments.Replace(original, TemporaryPath).StoredBytes);
        else
            Files.Delete(TemporaryPath);
    }
}
