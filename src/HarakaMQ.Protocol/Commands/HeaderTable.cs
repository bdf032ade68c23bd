using System.Buffers;
using System.Text;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>A list, a table, a decimal or a timestamp, which is only ever compared.</summary>
internal sealed record OpaqueValue(string Hex)
{
    public override string ToString() => "list, table, decimal or time";
}

/// <summary>
/// Reads stored headers and arguments for comparing. As in RabbitMQ, an integer's width does not count, and text is its bytes.
/// </summary>
internal static class HeaderTable
{
    /// <summary>Takes an untrusted map, and gives the entries before any fault in it.</summary>
    public static Dictionary<string, object?> Read(ReadOnlyMemory<byte> map)
    {
        Dictionary<string, object?> table = new(StringComparer.Ordinal);
        try
        {
            var reader = new MessagePackReader(map);
            for (int left = map.IsEmpty ? 0 : reader.ReadMapHeader(); left > 0; left--)
                table[reader.ReadString() ?? ""] = ReadValue(ref reader);
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            // A consumer is given the same entries.
        }

        return table;
    }

    /// <summary>The untrusted properties of a message from one property's value on. Empty if they lack it.</summary>
    public static ReadOnlyMemory<byte> FindProperty(ReadOnlySpan<byte> properties, byte number)
    {
        byte[] bytes = [.. properties];
        try
        {
            for (var reader = new MessagePackReader(bytes); !reader.End; PackBuffer.SkipFields(ref reader, count: 1))
            {
                if (reader.ReadByte() == number)
                    return bytes.AsMemory((int)reader.Consumed);
            }
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            // A consumer would not be given it either.
        }

        return default;
    }

    public static int PriorityOf(ReadOnlySpan<byte> properties) => FindProperty(properties, PropertyNumbers.Priority).Span switch
    {
        [<= MessagePackCode.MaxFixInt and var small, ..] => small,
        [MessagePackCode.UInt8, var large, ..] => large,
        _ => 0,
    };

    public static ReadOnlySequence<byte> ReadRaw(ref MessagePackReader reader)
    {
        SequencePosition start = reader.Position;
        PackBuffer.SkipFields(ref reader, count: 1);
        return reader.Sequence.Slice(start, reader.Position);
    }

    private static object? ReadValue(ref MessagePackReader reader) => reader.NextMessagePackType switch
    {
        MessagePackType.Nil when reader.TryReadNil() => null,
        MessagePackType.Boolean => reader.ReadBoolean(),
        MessagePackType.Integer => reader.ReadInt64(),
        MessagePackType.Float => reader.ReadDouble(),
        MessagePackType.String => reader.ReadString(),
        MessagePackType.Binary => Encoding.UTF8.GetString(reader.ReadBytes()!.Value),
        _ => new OpaqueValue(Convert.ToHexString(ReadRaw(ref reader).ToArray())),
    };
}
