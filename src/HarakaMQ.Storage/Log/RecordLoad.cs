using System.Buffers.Binary;

namespace HarakaMQ.Storage.Log;

/// <summary>The disk job that fills one chunk of a <see cref="RecordCache"/>: a record, and those after it that fit.</summary>
/// <param name="key">What was asked for.</param>
/// <param name="segment">Its segment with a handle for this job alone, or null if the segment is gone.</param>
/// <param name="chunk">An empty chunk.</param>
/// <param name="spareLarge">A buffer that may suit a record that is larger than the chunk.</param>
/// <param name="loaded">Is given the chunk, which has an item of no length if the record could not be read.</param>
internal sealed class RecordLoad(
    RecordKey key, Segment? segment, CacheChunk chunk, byte[]? spareLarge, Action<RecordKey, CacheChunk> loaded) : IDiskJob
{
    public void Run()
    {
        try
        {
            if (segment is not null)
                Read(segment);
        }
        finally
        {
            segment?.Close();
        }
    }

    public void Complete()
    {
        if (chunk.Items.Count == 0)
            chunk.Claim(key, length: 0);
        loaded(key, chunk);
    }

    private void Read(Segment from)
    {
        int offset = LogFormat.OffsetOf(key.Position);
        (int storedAt, IEnumerable<Extent> extents) = from.CompactedBytes is null
            ? (offset, [new Extent(offset, from.End - offset)])
            : new CompactedSegment(from.File!, from.Path).ExtentsFrom(offset);
        int available = extents.FirstOrDefault().Length;
        long skip = (long)Math.Max(0, key.Part) * chunk.Bytes.Length;
        if (offset < LogFormat.SegmentHeaderBytes || skip >= available)
            return;

        // Never read past the last record: those bytes will change.
        int wanted = (int)Math.Min(chunk.Bytes.Length, from.StoredBytes - storedAt - skip);
        int read = from.File!.Read(storedAt + skip, chunk.Bytes.AsSpan(0, Math.Max(0, wanted)));
        int length = LengthAt(0, read);
        bool isLarge = length > chunk.Bytes.Length && length <= available && read == chunk.Bytes.Length;
        if (key.Part > 0 || (key.Part == 0 && isLarge))
            chunk.Claim(key, read);
        else if (isLarge)
            ReadLarge(from, storedAt, length);
        else
            ClaimRecords(extents, read);
    }

    private void ReadLarge(Segment from, int storedAt, int length)
    {
        byte[] start = chunk.Bytes;
        chunk = new CacheChunk(spareLarge?.Length >= length ? spareLarge : GC.AllocateUninitializedArray<byte>(length));
        start.CopyTo(chunk.Bytes, 0);
        int read = start.Length + from.File!.Read(storedAt + start.Length, chunk.Bytes.AsSpan(start.Length..length));
        ClaimRecords([new Extent(LogFormat.OffsetOf(key.Position), length)], read);
    }

    // A bad record ends the walk. Whoever needs that one asks for it, and is told.
    private void ClaimRecords(IEnumerable<Extent> extents, int read)
    {
        int at = 0;
        foreach (Extent extent in extents)
        {
            for (int offset = extent.Offset, length; offset < extent.End; offset += length, at += length)
            {
                long position = LogFormat.Position(LogFormat.SegmentOf(key.Position), offset);
                length = LengthAt(at, read);
                if (length > read - at || !chunk.HasRoomFor(length) || !LogFormat.IsRecord(position, chunk.Bytes.AsSpan(at, length)))
                    return;
                chunk.Claim(new RecordKey(key.Log, position, RecordKey.Whole), length);
            }
        }
    }

    /// <summary>The length of the record at an offset of the chunk, header included. Zero if no record can start there.</summary>
    private int LengthAt(int at, int read) =>
        read - at >= LogFormat.RecordHeaderBytes
        && BinaryPrimitives.ReadInt32LittleEndian(chunk.Bytes.AsSpan(at)) is > 0 and <= LogFormat.MaxRecordBytes and var length
            ? LogFormat.RecordHeaderBytes + length
            : 0;
}
