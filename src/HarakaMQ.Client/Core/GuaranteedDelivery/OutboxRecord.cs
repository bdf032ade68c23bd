using HarakaMQ.Primitives;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>
/// The payload of a record in an outbox's log. It starts with a varint: zero begins a run, whose id follows, and any other value is
/// the length of a command's head plus one, followed by the head and the body.
/// </summary>
internal static class OutboxRecord
{
    public const int RunStartBytes = 1 + sizeof(ulong);

    private const byte RunStart = 0;

    public static bool IsRunStart(ReadOnlySpan<byte> record) => record[0] == RunStart;

    /// <summary>Whether the varint is a zero in more than one byte, which is neither kind of record.</summary>
    public static bool IsMalformed(ReadOnlySpan<byte> record) => !IsRunStart(record) && new WireReader(record).ReadVarint() == RunStart;

    public static bool IsCommand(ReadOnlySpan<byte> record) => !IsRunStart(record) && !IsMalformed(record);

    public static ReadOnlySpan<byte> WriteRunStart(Span<byte> buffer, ulong run)
    {
        var writer = new WireWriter(buffer);
        writer.WriteByte(RunStart);
        writer.WriteUInt64(run);
        return buffer[..writer.Length];
    }

    public static ulong ReadRunStart(ReadOnlySpan<byte> record) => new WireReader(record[1..]).ReadUInt64();

    /// <summary>Writes what comes before a command's body.</summary>
    public static ReadOnlySpan<byte> WritePrefix(Span<byte> buffer, ReadOnlySpan<byte> head)
    {
        var writer = new WireWriter(buffer);
        writer.WriteVarint(head.Length + 1);
        writer.WriteBytes(head);
        return buffer[..writer.Length];
    }

    /// <summary>Returns a command's head.</summary>
    public static ReadOnlySpan<byte> ReadCommand(ReadOnlySpan<byte> record, out ReadOnlySpan<byte> body)
    {
        var reader = new WireReader(record);
        ReadOnlySpan<byte> head = reader.ReadBytes(reader.ReadVarint() - 1);
        body = reader.Rest;
        return head;
    }
}
