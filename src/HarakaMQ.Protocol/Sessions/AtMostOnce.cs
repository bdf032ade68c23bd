using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>An at-most-once publish on a client's urgent lane: an array of its kind alone, its number, its head and its body.</summary>
internal static class AtMostOncePublish
{
    public const int MaxLeadBytes = 2 + (2 * WireWriter.MaxVarintBytes);

    private static ReadOnlySpan<byte> Mark => [MessagePackCode.MinFixArray + 1, SessionMessage.AtMostOnceKind];

    public static bool TryRead(ReadOnlySpan<byte> message, out long number, out ReadOnlySpan<byte> head, out ReadOnlySpan<byte> body)
    {
        var reader = new WireReader(message.StartsWith(Mark) ? message[Mark.Length..] : default);
        number = reader.ReadVarint();
        head = reader.ReadPrefixed();
        body = reader.Rest;
        return !reader.Failed && number is > 0 and < MessageNumbers.Max;
    }

    /// <summary>Writes all that comes before the body.</summary>
    public static ReadOnlySpan<byte> WriteLead(Span<byte> buffer, long number, ReadOnlySpan<byte> head)
    {
        var writer = new WireWriter(buffer);
        writer.WriteBytes(Mark);
        writer.WriteVarint(number);
        writer.WritePrefixed(head);
        return buffer[..writer.Length];
    }
}

/// <summary>Says that an at-most-once publish was refused, or was mandatory and reached nobody.</summary>
internal sealed record AtMostOnceResult(long Number, Reply Reply) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.AtMostOnceResult, 3);
        writer.Write(Number);
        writer.Write((ushort)Reply.Code);
        writer.Write(Reply.Text);
        return buffer.End(ref writer);
    }
}
