using System.Buffers.Binary;
using System.Globalization;
using System.Numerics;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>The bytes of a segment file, as docs/storage-format.md gives them. A position is a segment number and an offset.</summary>
internal static class LogFormat
{
    public const int SegmentHeaderBytes = 24;
    public const int RecordHeaderBytes = 8;
    public const int MaxRecordBytes = 32 * 1024 * 1024;
    public const long FirstPosition = (1L << 32) | SegmentHeaderBytes;

    private const string Extension = ".log";

    private static ReadOnlySpan<byte> Magic => "HARAKAL"u8;

    private static ReadOnlySpan<byte> CompactedMagic => "HARAKAT"u8;

    public static long Position(int segment, int offset) => ((long)segment << 32) | (uint)offset;

    /// <summary>The position of a segment's first record.</summary>
    public static long SegmentStart(int segment) => Position(segment, SegmentHeaderBytes);

    public static int SegmentOf(long position) => (int)(position >> 32);

    public static int OffsetOf(long position) => (int)position;

    public static string FileName(int segment) => segment.ToString("D10", CultureInfo.InvariantCulture) + Extension;

    public static bool TryParseFileName(string name, out int segment) =>
        int.TryParse(Path.GetFileNameWithoutExtension(name), NumberStyles.None, CultureInfo.InvariantCulture, out segment)
        && name == FileName(segment);

    public static void WriteSegmentHeader(Span<byte> header, int segment, long previousEnd) =>
        WriteHeader(header, Magic, segment, previousEnd);

    public static void WriteCompactedHeader(Span<byte> header, int segment, long end) =>
        WriteHeader(header, CompactedMagic, segment, end);

    /// <summary>Where the previous segment ends. Null unless this is that segment's intact, uncompacted header.</summary>
    public static long? ReadSegmentHeader(ReadOnlySpan<byte> header, int segment, string path) => ReadHeader(header, Magic, segment, path);

    /// <summary>Where the segment ended before compaction. Null unless this is that segment's intact, compacted header.</summary>
    public static long? ReadCompactedHeader(ReadOnlySpan<byte> header, int segment, string path) =>
        ReadHeader(header, CompactedMagic, segment, path);

    /// <summary>False if the file does not begin with an intact header of any kind of segment.</summary>
    /// <exception cref="IOException">The header is of a newer version.</exception>
    public static bool CheckVersion(IFile file, string path)
    {
        Span<byte> header = stackalloc byte[SegmentHeaderBytes];
        if (file.Read(0, header) < SegmentHeaderBytes || !header.StartsWith(Magic[..^1]) || !Crc32C.IsSealed(header))
            return false;
        FormatVersion.Check(header[7], path);
        return true;
    }

    /// <summary>Whether these bytes, header included, are an intact record of that position.</summary>
    public static bool IsRecord(long position, ReadOnlySpan<byte> record) => record.Length > RecordHeaderBytes
        && BinaryPrimitives.ReadInt32LittleEndian(record) == record.Length - RecordHeaderBytes
        && BinaryPrimitives.ReadUInt32LittleEndian(record[4..]) == Checksum(position, record[RecordHeaderBytes..]);

    /// <summary>A record's checksum. It covers the position too, so that a record is valid only where it was written.</summary>
    public static uint Checksum(long position, ReadOnlySpan<byte> payload) =>
        Crc32C.Of(payload, ~BitOperations.Crc32C(uint.MaxValue, (ulong)position));

    private static void WriteHeader(Span<byte> header, ReadOnlySpan<byte> magic, int segment, long position)
    {
        magic.CopyTo(header);
        header[7] = FormatVersion.Current;
        BinaryPrimitives.WriteInt32LittleEndian(header[8..], segment);
        BinaryPrimitives.WriteInt64LittleEndian(header[12..], position);
        Crc32C.Seal(header);
    }

    private static long? ReadHeader(ReadOnlySpan<byte> header, ReadOnlySpan<byte> magic, int segment, string path)
    {
        if (header.Length < SegmentHeaderBytes || !header.StartsWith(magic) || !Crc32C.IsSealed(header))
            return null;
        FormatVersion.Check(header[7], path);
        return BinaryPrimitives.ReadInt32LittleEndian(header[8..]) == segment ? BinaryPrimitives.ReadInt64LittleEndian(header[12..]) : null;
    }
}
