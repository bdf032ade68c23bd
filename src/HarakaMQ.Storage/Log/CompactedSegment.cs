using System.Buffers.Binary;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>A range of consecutive records, by their offset in the original segment.</summary>
internal readonly record struct Extent(int Offset, int Length)
{
    public int End => Offset + Length;
}

/// <summary>
/// A segment that was rewritten with only its live records. Reads take the original offsets, so that no position changes. A read
/// where a record was dropped returns no bytes.
/// </summary>
internal sealed class CompactedSegment : IFile
{
    private const int EntryBytes = 2 * sizeof(int);
    private const int CopyBytes = 64 * 1024;

    private readonly IFile _file;
    private readonly int[] _offsets;

    // Each extent's offset in the compacted file, followed by the end of the last extent.
    private readonly int[] _stored;

    /// <summary>Takes over <paramref name="file"/>, unless it throws.</summary>
    /// <exception cref="StorageDamagedException">The table of extents is bad.</exception>
    public CompactedSegment(IFile file, string path)
    {
        Span<byte> field = stackalloc byte[sizeof(int)];
        file.Read(LogFormat.SegmentHeaderBytes, field);
        uint count = BinaryPrimitives.ReadUInt32LittleEndian(field);
        byte[] table = count < file.Length / EntryBytes ? new byte[TableBytes((int)count)] : [];
        if (file.Read(LogFormat.SegmentHeaderBytes, table) < table.Length || !Crc32C.IsSealed(table))
            throw new StorageDamagedException(path, LogFormat.SegmentHeaderBytes, "its table of records fails its checksum");

        _file = file;
        _offsets = new int[count];
        _stored = new int[count + 1];
        _stored[0] = LogFormat.SegmentHeaderBytes + table.Length;
        for (int index = 0, end = LogFormat.SegmentHeaderBytes; index < count; index++)
        {
            ReadOnlySpan<byte> entry = table.AsSpan(sizeof(int) + (index * EntryBytes));
            int offset = BinaryPrimitives.ReadInt32LittleEndian(entry);
            int length = BinaryPrimitives.ReadInt32LittleEndian(entry[sizeof(int)..]);
            if (offset < end || length <= 0 || (long)offset + length + table.Length > int.MaxValue)
                throw new StorageDamagedException(path, LogFormat.SegmentHeaderBytes, "its table of records is out of order");
            _offsets[index] = offset;
            _stored[index + 1] = _stored[index] + length;
            end = offset + length;
        }
    }

    /// <summary>The file as it is stored.</summary>
    public IFile Raw => _file;

    public long Length => _file.Length;

    public IEnumerable<Extent> Extents => _offsets.Select((offset, index) => new Extent(offset, _stored[index + 1] - _stored[index]));

    /// <summary>Appends a record to sorted extents, and merges it into the last if they touch.</summary>
    public static void Keep(List<Extent> extents, int offset, int length)
    {
        Invariant.Assert(extents.Count == 0 || extents[^1].End <= offset, "A compacted segment keeps its records in order.");
        if (extents is [.., var last] && last.End == offset)
            extents[^1] = last with { Length = last.Length + length };
        else
            extents.Add(new Extent(offset, length));
    }

    /// <summary>Writes and syncs a copy of some of a segment's records.</summary>
    public static void Write(IFile target, Segment segment, IFile source, List<Extent> extents)
    {
        byte[] head = new byte[LogFormat.SegmentHeaderBytes + TableBytes(extents.Count)];
        LogFormat.WriteCompactedHeader(head.AsSpan(0, LogFormat.SegmentHeaderBytes), segment.Number, segment.EndPosition);
        Span<byte> table = head.AsSpan(LogFormat.SegmentHeaderBytes);
        BinaryPrimitives.WriteInt32LittleEndian(table, extents.Count);
        byte[] block = new byte[CopyBytes];
        long stored = head.Length;
        foreach ((int index, Extent extent) in extents.Index())
        {
            Span<byte> entry = table[(sizeof(int) + (index * EntryBytes))..];
            BinaryPrimitives.WriteInt32LittleEndian(entry, extent.Offset);
            BinaryPrimitives.WriteInt32LittleEndian(entry[sizeof(int)..], extent.Length);
            for (int done = 0; done < extent.Length; done += CopyBytes)
            {
                Span<byte> part = block.AsSpan(0, Math.Min(CopyBytes, extent.Length - done));
                source.Read(extent.Offset + done, part);
                target.Write(stored + done, part);
            }

            stored += extent.Length;
        }

        Crc32C.Seal(table);
        target.Write(0, head);
        target.Sync();
    }

    /// <summary>Where an offset is stored, and the extents that are stored end to end from there. None if it was dropped.</summary>
    public (int StoredAt, IEnumerable<Extent> Extents) ExtentsFrom(int offset) => Locate(offset) is { Length: > 0 } rest
        ? (rest.Offset, Extents.SkipWhile(extent => extent.Offset <= offset).Prepend(new Extent(offset, rest.Length)))
        : (0, []);

    public int Read(long offset, Span<byte> destination) =>
        Locate((int)offset) is { Length: > 0 } rest ? _file.Read(rest.Offset, destination[..Math.Min(destination.Length, rest.Length)]) : 0;

    public void Write(long offset, ReadOnlySpan<byte> source) => throw new NotSupportedException("A compacted segment is never changed.");

    public void Truncate(long length) => throw new NotSupportedException("A compacted segment is never changed.");

    public void Sync() => _file.Sync();

    public void Dispose() => _file.Dispose();

    private static int TableBytes(int count) => sizeof(int) + (count * EntryBytes) + Crc32C.Bytes;

    /// <summary>Maps an original offset to the stored rest of its extent. No positive length means that it was dropped.</summary>
    private Extent Locate(int offset)
    {
        int found = Array.BinarySearch(_offsets, offset);
        int index = found >= 0 ? found : ~found - 1;
        if (index < 0)
            return default;

        int start = _stored[index] + (offset - _offsets[index]);
        return new Extent(start, _stored[index + 1] - start);
    }
}
