namespace HarakaMQ.Storage.Log;

/// <summary>Names a whole record, or one part of a large one.</summary>
internal readonly record struct RecordKey(SegmentLog Log, long Position, int Part)
{
    public const int Whole = -1;
}

/// <summary>A buffer of the <see cref="RecordCache"/>, with the records that it holds end to end.</summary>
internal sealed class CacheChunk(byte[] bytes)
{
    // Bounds the cache's table, which for tiny records would outweigh their bytes.
    private const int MaxItems = 1024;

    private int _used;

    public byte[] Bytes => bytes;

    public List<(RecordKey Key, int Offset, int Length)> Items { get; } = [];

    public bool HasRoomFor(int length) => Items.Count < MaxItems && length <= bytes.Length - _used;

    /// <summary>Gives the next bytes to a record, and returns their offset.</summary>
    public int Claim(RecordKey key, int length)
    {
        Items.Add((key, _used, length));
        _used += length;
        return _used - length;
    }

    public void Clear()
    {
        Items.Clear();
        _used = 0;
    }
}
