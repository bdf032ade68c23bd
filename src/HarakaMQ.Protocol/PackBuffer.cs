using System.Buffers;
using System.Text.Unicode;
using MessagePack;

namespace HarakaMQ.Protocol;

/// <summary>Reusable room to write or read one MessagePack value. What it gives is valid until it is used again.</summary>
internal sealed class PackBuffer
{
    private readonly ArrayBufferWriter<byte> _bytes = new();
    private readonly char[] _names = new char[2 * Limits.MaxNameBytes];
    private int _nameStart;

    /// <summary>The value that was last written.</summary>
    public ReadOnlySpan<byte> Written => _bytes.WrittenSpan;

    /// <summary>How many commands could not be parsed in this buffer. Each cost an exception.</summary>
    public long MalformedCommands { get; set; }

    /// <summary>Whether an exception from reading means only that the bytes were not what they should be.</summary>
    /// <remarks>MessagePack reads a length of 2 GiB or more as negative, and then fails on it as an argument.</remarks>
    public static bool IsMalformed(Exception error) =>
        error is MessagePackSerializationException or EndOfStreamException or OverflowException or ArgumentOutOfRangeException;

    public static void WriteOptional(ref MessagePackWriter writer, long? value)
    {
        if (value is { } number)
            writer.Write(number);
        else
            writer.WriteNil();
    }

    public static long? ReadOptional(ref MessagePackReader reader) => reader.TryReadNil() ? null : reader.ReadInt64();

    /// <summary>Reads an array's length, which is never trusted to size anything by itself.</summary>
    public static int ReadCount(ref MessagePackReader reader, int max) => reader.ReadArrayHeader() is >= 0 and var count && count <= max
        ? count
        : throw new MessagePackSerializationException("A list is longer than its limit.");

    /// <summary>Passes over the fields that a newer version has added, of which there may be none.</summary>
    public static void SkipFields(ref MessagePackReader reader, long count, int depth = 0)
    {
        if (count < 0 || depth > Limits.MaxHeaderDepth)
            throw new MessagePackSerializationException("Fields are missing, or nested too deep.");

        for (; count > 0; count--)
        {
            if (reader.NextMessagePackType == MessagePackType.Array)
                SkipFields(ref reader, reader.ReadArrayHeader(), depth + 1);
            else if (reader.NextMessagePackType == MessagePackType.Map)
                SkipFields(ref reader, 2L * reader.ReadMapHeader(), depth + 1);
            else
                reader.Skip();
        }
    }

    /// <summary>Starts an array of <paramref name="fields"/> values.</summary>
    public MessagePackWriter Begin(int fields)
    {
        _bytes.ResetWrittenCount();
        var writer = new MessagePackWriter(_bytes);
        writer.WriteArrayHeader(fields);
        return writer;
    }

    public ReadOnlySpan<byte> End(scoped ref MessagePackWriter writer)
    {
        writer.Flush();
        return Written;
    }

    /// <summary>Opens the array in <paramref name="bytes"/>. They are copied, because the reader cannot take a span.</summary>
    public MessagePackReader Open(scoped ReadOnlySpan<byte> bytes, out int fields)
    {
        _bytes.ResetWrittenCount();
        _bytes.Write(bytes);
        var reader = new MessagePackReader(_bytes.WrittenMemory);
        fields = reader.ReadArrayHeader();
        return reader;
    }

    /// <summary>Reads a name without allocating it. The last two stay valid.</summary>
    public ReadOnlySpan<char> ReadName(scoped ref MessagePackReader reader) =>
        reader.TryReadStringSpan(out ReadOnlySpan<byte> utf8) && TryDecodeName(utf8, out ReadOnlySpan<char> name)
            ? name
            : throw new MessagePackSerializationException("A name is missing, too long or not UTF-8.");

    /// <summary>False if the name is too long or not UTF-8. The last two stay valid.</summary>
    public bool TryDecodeName(scoped ReadOnlySpan<byte> utf8, out ReadOnlySpan<char> name)
    {
        _nameStart = Limits.MaxNameBytes - _nameStart;
        Span<char> room = _names.AsSpan(_nameStart, Limits.MaxNameBytes);
        OperationStatus status = Utf8.ToUtf16(utf8, room, out _, out int chars, replaceInvalidSequences: false);
        name = room[..chars];
        return status == OperationStatus.Done && utf8.Length <= Limits.MaxNameBytes;
    }

    public string ReadText(scoped ref MessagePackReader reader) => ReadName(ref reader).ToString();

    public string? ReadOptionalText(scoped ref MessagePackReader reader) => reader.TryReadNil() ? null : ReadText(ref reader);
}
