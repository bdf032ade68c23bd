using System.Buffers;
using System.Text;
using MessagePack;

namespace HarakaMQ.Protocol;

/// <summary>Reusable room to write or read one MessagePack value. What it gives is valid until it is used again.</summary>
internal sealed class PackBuffer
{
    private readonly ArrayBufferWriter<byte> _bytes = new();
    private readonly char[] _name = new char[Limits.MaxNameBytes];

    /// <summary>The value that was last written.</summary>
    public ReadOnlySpan<byte> Written => _bytes.WrittenSpan;

    /// <summary>Whether an exception from reading means only that the bytes were not what they should be.</summary>
    public static bool IsMalformed(Exception error) => error is MessagePackSerializationException or EndOfStreamException or OverflowException;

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

    /// <summary>Reads a name without allocating it. Bytes that are not UTF-8 become characters that <see cref="Names"/> refuses.</summary>
    public ReadOnlySpan<char> ReadName(scoped ref MessagePackReader reader)
    {
        if (reader.ReadStringSequence() is not { Length: <= Limits.MaxNameBytes } utf8)
            throw new MessagePackSerializationException("A name is missing or too long.");
        return _name.AsSpan(0, Encoding.UTF8.GetChars(utf8.FirstSpan, _name));
    }
}
