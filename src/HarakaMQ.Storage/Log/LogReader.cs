using System.Buffers.Binary;

namespace HarakaMQ.Storage.Log;

/// <summary>Reads and verifies records through a buffer of its own. A payload is valid until the next call.</summary>
internal sealed class LogReader(SegmentSet segments, int readAheadBytes)
{
    private const int MaxKeptBufferBytes = 256 * 1024;

    private byte[] _buffer = [];
    private long _bufferStart;
    private int _buffered;

    // The position of the buffered record that was verified last. Subscribers often read the same record in turn.
    private long _verified;

    /// <summary>Reads the record that is known to start at <paramref name="position"/>.</summary>
    public ReadOnlySpan<byte> Read(long position) =>
        TryRead(position, out ReadOnlySpan<byte> payload) ? payload : throw segments.DamageAt(position);

    /// <summary>
    /// Reads the record at or after <paramref name="cursor"/> and moves the cursor past it. False at <paramref name="end"/>.
    /// </summary>
    public bool TryReadNext(scoped ref long cursor, long end, out long position, out ReadOnlySpan<byte> payload)
    {
        position = SkipSegmentEnds(cursor, end);
        payload = position < end ? Read(position) : default;
        if (position < end)
            cursor = position + LogFormat.RecordHeaderBytes + payload.Length;
        return position < end;
    }

    public bool TryRead(long position, out ReadOnlySpan<byte> payload)
    {
        payload = default;
        if (!TryBuffer(position, LogFormat.RecordHeaderBytes, out ReadOnlySpan<byte> header))
            return false;

        int length = BinaryPrimitives.ReadInt32LittleEndian(header);
        uint checksum = BinaryPrimitives.ReadUInt32LittleEndian(header[4..]);
        if (length is <= 0 or > LogFormat.MaxRecordBytes || !TryBuffer(position, LogFormat.RecordHeaderBytes + length, out var record))
            return false;

        payload = record[LogFormat.RecordHeaderBytes..];
        if (position != _verified && checksum != LogFormat.Checksum(position, payload))
            return false;
        _verified = position;
        return true;
    }

    /// <summary>The position of the record at or after <paramref name="cursor"/>, if that is before <paramref name="end"/>.</summary>
    public long SkipSegmentEnds(long cursor, long end)
    {
        while (cursor < end && !IsBuffered(cursor, 1) && segments.Find(LogFormat.SegmentOf(cursor))?.EndPosition == cursor)
            cursor = LogFormat.SegmentStart(LogFormat.SegmentOf(cursor) + 1);
        return cursor;
    }

    /// <summary>
    /// A record's length and up to <paramref name="maxBytes"/> of its start, unverified, so that a large one is not loaded.
    /// </summary>
    public bool TryPeek(long position, int maxBytes, out int length, out ReadOnlySpan<byte> record)
    {
        length = TryBuffer(position, LogFormat.RecordHeaderBytes, out record) ? BinaryPrimitives.ReadInt32LittleEndian(record) : 0;
        return length is > 0 and <= LogFormat.MaxRecordBytes
            && position + LogFormat.RecordHeaderBytes + length <= segments.Find(LogFormat.SegmentOf(position))?.EndPosition
            && TryBuffer(position, LogFormat.RecordHeaderBytes + Math.Min(length, maxBytes), out record);
    }

    /// <summary>Frees the buffer if a large record has made it grow.</summary>
    public void Trim()
    {
        if (_buffer.Length <= MaxKeptBufferBytes)
            return;

        _buffer = [];
        _buffered = 0;
    }

    private bool IsBuffered(long position, int length) => position >= _bufferStart && position + length <= _bufferStart + _buffered;

    private bool TryBuffer(long position, int length, out ReadOnlySpan<byte> bytes)
    {
        bool found = IsBuffered(position, length) || Fill(position, length);
        bytes = found ? _buffer.AsSpan((int)(position - _bufferStart), length) : default;
        return found;
    }

    private bool Fill(long position, int length)
    {
        int offset = LogFormat.OffsetOf(position);
        if (segments.Find(LogFormat.SegmentOf(position)) is not { } segment || length > Math.Min(segment.End - offset, segment.StoredBytes))
            return false;

        // Never read past the last record: those bytes will change.
        int wanted = Math.Min(Math.Max(length, readAheadBytes), segment.End - offset);
        if (wanted > _buffer.Length)
            _buffer = GC.AllocateUninitializedArray<byte>(Math.Max(wanted, Math.Min(2 * _buffer.Length, readAheadBytes)));
        _bufferStart = position;
        _buffered = 0;
        _verified = 0;
        _buffered = segments.OpenForReading(segment).Read(offset, _buffer.AsSpan(0, wanted));
        return _buffered >= length;
    }
}
