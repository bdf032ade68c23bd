using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>Finds where a log ends after a crash. Past the sync watermark a bad record is a torn write; before it, damage.</summary>
internal sealed class LogRecovery(SegmentSet segments, long from, long synced)
{
    private const int BlockBytes = 64 * 1024;

    /// <summary>The position after the last intact record.</summary>
    public long End { get; private set; }

    /// <summary>Whether the segment that holds <see cref="End"/> was lost before it was ever synced.</summary>
    public bool TailIsMissing { get; private set; }

    /// <summary>What was truncated, in words for the operator, or null if the log ended cleanly.</summary>
    public string? TruncationNotice { get; private set; }

    /// <summary>Passes every intact record to <paramref name="visit"/>. Changes nothing on disk.</summary>
    public void Scan(RecordVisitor? visit, bool readsRecords)
    {
        End = from;
        Segment? segment = segments.Find(LogFormat.SegmentOf(from));
        TailIsMissing = segment is null || segments.PreviousEnd(segment) is null || segment.EndPosition < from;
        if (segment is null || TailIsMissing)
        {
            if (from <= synced)
                throw Damage(segment is null ? "the file is missing" : "the file is cut short or its header is bad");
            return;
        }

        var reader = new LogReader(segments, BlockBytes);
        while (readsRecords)
        {
            for (; reader.TryRead(End, out ReadOnlySpan<byte> payload); End += LogFormat.RecordHeaderBytes + payload.Length)
                visit?.Invoke(End, payload);

            if (segments.Find(segment.Number + 1) is not { } next || segments.PreviousEnd(next) != End)
                break;
            if (End < synced && segment.Number == LogFormat.SegmentOf(synced))
                throw Damage("the file ends before the place to which it was synced");

            segment.End = LogFormat.OffsetOf(End);
            segment = next;
            End = LogFormat.SegmentStart(next.Number);
        }

        if (End < synced)
            throw Damage("a synced record is bad or missing, there or in the next file");
    }

    /// <summary>Throws if the tail is bad. Without the sync watermark, a torn write cannot be told from damage.</summary>
    public void RefuseToTruncate()
    {
        if (NeedsTruncation())
            throw Damage("a record is bad, and so is the mark that says whether it was synced");
    }

    /// <summary>Removes the segments after the end, and makes the unsynced records before it durable.</summary>
    public void Repair()
    {
        int last = LogFormat.SegmentOf(End);
        Segment[] beyond = [.. segments.All.Where(segment => segment.Number > last)];
        if (NeedsTruncation())
        {
            TruncationNotice =
                $"Cut an unfinished write off '{segments.PathOf(last)}' at offset {LogFormat.OffsetOf(End)}. It was never synced.";
        }

        // The sync mark's name must be durable before the first segment's: see EmptiedLog.
        if (TailIsMissing)
            segments.SyncDirectory();

        foreach (Segment segment in beyond)
            segments.Delete(segment);

        // Rewrite from the watermark, or from the first segment's header if the watermark lies before it.
        long start = Math.Max(LogFormat.Position(LogFormat.SegmentOf(from), 0), synced);
        for (int number = LogFormat.SegmentOf(start); number <= last && start < End && !TailIsMissing; number++)
        {
            Segment segment = segments.Find(number)!;
            int offset = number == LogFormat.SegmentOf(start) ? LogFormat.OffsetOf(start) : 0;
            Rewrite(segments.OpenForReading(segment), offset, number == last ? LogFormat.OffsetOf(End) : segment.End);
        }
    }

    // After a failed sync Linux shows pages that never reached the disk as clean. Only a new write gets them synced.
    private static void Rewrite(IFile file, int offset, int end)
    {
        byte[] block = new byte[Math.Min(BlockBytes, end - offset)];
        for (; offset < end; offset += block.Length)
        {
            Span<byte> part = block.AsSpan(0, Math.Min(block.Length, end - offset));
            file.Read(offset, part);
            file.Write(offset, part);
        }

        file.Sync();
    }

    private bool NeedsTruncation() =>
        segments.All.Any(segment => segment.Number > LogFormat.SegmentOf(End))
        || (!TailIsMissing && HoldsDataAfterEnd(segments.Find(LogFormat.SegmentOf(End))!));

    private bool HoldsDataAfterEnd(Segment segment)
    {
        IFile file = segments.OpenForReading(segment);
        byte[] block = new byte[4096];
        for (long offset = LogFormat.OffsetOf(End); file.Read(offset, block) is > 0 and int read; offset += read)
        {
            if (block.AsSpan(0, read).ContainsAnyExcept((byte)0))
                return true;
        }

        return false;
    }

    private StorageDamagedException Damage(string what) =>
        new(segments.PathOf(LogFormat.SegmentOf(End)), LogFormat.OffsetOf(End), what);
}
