using System.Buffers.Binary;
using HarakaMQ.Primitives;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>When a message was published and for how long it is valid, by its publisher's clocks and in milliseconds.</summary>
/// <param name="Boot">Names the monotonic clock.</param>
/// <param name="Uptime">That clock's reading.</param>
/// <param name="Date">The date, for when that clock is gone.</param>
/// <param name="Life">How long it is valid.</param>
internal sealed record Validity(ulong Boot, long Uptime, long Date, long Life)
{
    /// <summary>The deadline of a message that was stale before it left.</summary>
    public const long Passed = 1;

    private const int TrailerBytes = 5 * sizeof(long);

    /// <summary>Reads the head of a <see cref="CommandKind.Timed"/> command. Null if it is malformed.</summary>
    public static Validity? Read(ReadOnlySpan<byte> head)
    {
        if (head.Length < TrailerBytes)
            return null;

        var reader = new WireReader(head[^TrailerBytes..]);
        var validity = new Validity(reader.ReadUInt64(), (long)reader.ReadUInt64(), (long)reader.ReadUInt64(), (long)reader.ReadUInt64());
        return reader.ReadUInt64() <= (ulong)Math.Max(0, head.Length - TrailerBytes - sizeof(long)) && head.Length > TrailerBytes + 9
            ? validity
            : null;
    }

    /// <summary>Turns such a head, in place, into that of a publish with a deadline in milliseconds of log time.</summary>
    public static Span<byte> SetDeadline(Span<byte> head, long deadline)
    {
        BinaryPrimitives.WriteInt64BigEndian(head[(int)BinaryPrimitives.ReadInt64LittleEndian(head[^sizeof(long)..])..], -deadline);
        head[1] = (byte)CommandKind.Publish;
        return head[..^TrailerBytes];
    }

    /// <summary>Ends a head whose deadline is to be written at this offset.</summary>
    public void WriteTrailer(ref MessagePackWriter writer, int deadlineAt)
    {
        var trailer = new WireWriter(writer.GetSpan(TrailerBytes));
        foreach (long field in (ReadOnlySpan<long>)[(long)Boot, Uptime, Date, Life, deadlineAt])
            trailer.WriteUInt64((ulong)field);
        writer.Advance(TrailerBytes);
    }
}
