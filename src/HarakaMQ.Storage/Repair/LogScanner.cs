using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Storage.Repair;

/// <summary>Synced bytes that hold no intact record any more.</summary>
/// <param name="Path">The segment's file.</param>
/// <param name="Position">Where they start.</param>
/// <param name="Bytes">How many, or null if all the rest of the file is gone and nothing says how long it was.</param>
/// <param name="IsLoneRecord">Whether they are exactly one record, going by its own length.</param>
internal sealed record Gap(string Path, long Position, int? Bytes, bool IsLoneRecord = false)
{
    public override string ToString() =>
        $"'{Path}' is damaged at offset {LogFormat.OffsetOf(Position)}: "
        + $"{(Bytes is null ? "the rest is" : $"{Bytes} bytes are")} bad or missing.";
}

/// <summary>Reads all that can be read of a log, and says where something cannot. Changes nothing.</summary>
internal sealed class LogScanner : IDisposable
{
    private readonly SegmentSet _segments;
    private readonly LogReader _reader;
    private readonly LogReader _scanner;

    public LogScanner(IFileSystem files, string directory)
    {
        Synced = WatermarkFile.Peek(files, Path.Combine(directory, SegmentLog.SyncMarkName)).Position;
        _segments = new SegmentSet(files, directory);
        _reader = new LogReader(_segments, readAheadBytes: 16 * 1024);
        _scanner = new LogReader(_segments, readAheadBytes: 64 * 1024);
        Numbers = [.. _segments.All.Select(segment => segment.Number).Order()];
        if (Synced == 0 && Numbers is [.., var last])
        {
            long atLeast = EmptiedLog.Find(files, directory) is null ? 0 : LogFormat.SegmentStart(last);
            Synced = Math.Max(atLeast, EndOfData(_segments.Find(last)!));
        }
    }

    /// <summary>The sync watermark. If it is lost, all data counts as synced.</summary>
    public long Synced { get; }

    /// <summary>The segments that exist, in order.</summary>
    public int[] Numbers { get; }

    /// <summary>A position after all that this log has ever held, at which it can be opened anew.</summary>
    public long Beyond => LogFormat.SegmentStart(Math.Max(Numbers.LastOrDefault(), LogFormat.SegmentOf(Synced)) + 1);

    public Gap GapAt(long position) => new(_segments.PathOf(LogFormat.SegmentOf(position)), position, null);

    /// <summary>Whether recovery could start at that position, as far as the file's length goes.</summary>
    public bool ExtendsTo(long position) => _segments.Find(LogFormat.SegmentOf(position))?.EndPosition >= position;

    /// <summary>Reads one record, also from within a visitor. The payload is valid until the next call.</summary>
    public bool TryRead(long position, out ReadOnlySpan<byte> payload)
    {
        try
        {
            return _reader.TryRead(position, out payload);
        }
        catch (StorageDamagedException)
        {
            payload = default;
            return false;
        }
    }

    /// <summary>The start of a record's payload, whatever its checksum says. Empty if there is none.</summary>
    public ReadOnlySpan<byte> PeekUnverified(long position, int maxBytes) =>
        _reader.TryPeek(position, maxBytes, out _, out ReadOnlySpan<byte> start) ? start[LogFormat.RecordHeaderBytes..] : default;

    /// <summary>Visits the records that recovery would, but reports damage as gaps and goes on past it.</summary>
    public void Replay(long from, RecordVisitor visit, Action<Gap> onGap)
    {
        for (int number = LogFormat.SegmentOf(from); number < LogFormat.SegmentOf(Beyond);)
        {
            long start = Math.Max(from, LogFormat.SegmentStart(number));
            bool isUncompacted = _segments.Find(number) is { CompactedBytes: null };
            if (!isUncompacted && start <= Synced)
                onGap(GapAt(start));
            bool logContinues = _segments.Find(number) is null ? start <= Synced : Scan(number, start, visit, onGap);
            if (!logContinues)
                return;

            // Missing segments in a row are one gap.
            number = isUncompacted ? number + 1 : Numbers.FirstOrDefault(next => next > number, int.MaxValue);
        }
    }

    /// <summary>Visits one segment's records from a position on. False if they end in an unfinished write, and so end the log.</summary>
    public bool Scan(int number, long from, RecordVisitor? visit, Action<Gap> onGap)
    {
        Segment segment = _segments.Find(number)!;
        long? end = segment.CompactedBytes is null ? SyncedEndOf(number) : null;
        if (segment.CompactedBytes is null && PreviousEnd(number) is null && LogFormat.SegmentStart(number) <= Synced)
            onGap(new Gap(segment.Path, LogFormat.Position(number, 0), LogFormat.SegmentHeaderBytes));

        long position = from;
        foreach (Extent extent in ExtentsOf(segment, onGap))
        {
            position = Math.Max(from, LogFormat.Position(number, extent.Offset));
            long limit = end ?? LogFormat.Position(number, extent.End);
            while (position < Math.Max(limit, segment.CompactedBytes is null ? segment.EndPosition : 0))
            {
                if (_scanner.TryRead(position, out ReadOnlySpan<byte> payload))
                {
                    visit?.Invoke(position, payload);
                    position += LogFormat.RecordHeaderBytes + payload.Length;
                }
                else if (position < Math.Min(limit, Synced))
                {
                    long next = FindNextRecord(position, Math.Min(limit, Synced), LogFormat.Position(number, extent.End));
                    bool isLone = _reader.TryPeek(position, 0, out int length, out _)
                        && position + LogFormat.RecordHeaderBytes + length == next;
                    onGap(new Gap(segment.Path, position, (int)(next - position), isLone));
                    position = next;
                }
                else
                {
                    break;
                }
            }
        }

        return number < LogFormat.SegmentOf(Synced) || PreviousEnd(number + 1) == position;
    }

    /// <summary>Rewrites a segment with only its intact records. Recovery must never have to read it again.</summary>
    public void KeepWholeRecords(int number)
    {
        List<Extent> kept = [];
        void Keep(long position, ReadOnlySpan<byte> payload) =>
            CompactedSegment.Keep(kept, LogFormat.OffsetOf(position), LogFormat.RecordHeaderBytes + payload.Length);

        Scan(number, LogFormat.SegmentStart(number), Keep, onGap: _ => { });
        Segment segment = _segments.Find(number)!;
        string temporary = segment.Path + ChecksummedFile.TemporarySuffix;
        _segments.Files.Delete(temporary);
        using (IFile target = _segments.Files.Open(temporary))
            CompactedSegment.Write(target, segment, kept.Count == 0 ? target : _segments.OpenForReading(segment), kept);
        _segments.Replace(segment, temporary);
        _segments.SyncDirectory();
    }

    public void Dispose() => _segments.Dispose();

    private long EndOfData(Segment segment)
    {
        byte[] bytes = new byte[segment.StoredBytes];
        using IFile file = _segments.Files.Open(segment.Path);
        file.Read(0, bytes);
        return LogFormat.Position(segment.Number, bytes.AsSpan().LastIndexOfAnyExcept((byte)0) + 1);
    }

    private Extent[] ExtentsOf(Segment segment, Action<Gap> onGap)
    {
        try
        {
            return _segments.ExtentsOf(segment);
        }
        catch (StorageDamagedException)
        {
            onGap(GapAt(LogFormat.Position(segment.Number, LogFormat.SegmentHeaderBytes)));
            return [];
        }
    }

    private long? SyncedEndOf(int number) =>
        number >= LogFormat.SegmentOf(Synced) ? Synced
        : PreviousEnd(number + 1) is { } end && LogFormat.SegmentOf(end) == number ? end
        : null;

    private long? PreviousEnd(int number) =>
        _segments.Find(number) is { CompactedBytes: null } segment ? _segments.PreviousEnd(segment) : null;

    // Tries the bad record's own length, then every offset. A checksum covers its position, so no payload can pass for a record.
    private long FindNextRecord(long bad, long limit, long storedEnd)
    {
        if (_reader.TryPeek(bad, 0, out int length, out _) && bad + LogFormat.RecordHeaderBytes + length is var claimed
            && (claimed == limit || (claimed < limit && TryRead(claimed, out _))))
        {
            return claimed;
        }

        for (long position = bad + 1; position < Math.Min(limit, storedEnd); position++)
        {
            if (TryRead(position, out _))
                return position;
        }

        return limit;
    }
}
