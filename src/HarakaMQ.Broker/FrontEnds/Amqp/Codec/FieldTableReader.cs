using System.Buffers;
using System.Buffers.Binary;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

/// <summary>
/// Turns a field table into a stored map. It takes the type letters of RabbitMQ's errata and those of the specification. They disagree
/// only on 's', a 16-bit integer or a short string, so a table that makes no sense with the first is read with the second.
/// </summary>
internal static class FieldTableReader
{
    /// <summary>False if it is malformed or nested too deep. Nothing is written then.</summary>
    public static bool TryStore(ReadOnlySpan<byte> table, ref MessagePackWriter to)
    {
        bool hasShortStrings = !IsValid(table, isTable: true, hasShortStrings: false, depth: 0);
        if (hasShortStrings && !IsValid(table, isTable: true, hasShortStrings, depth: 0))
            return false;

        StoreEntries(table, isTable: true, hasShortStrings, ref to);
        return true;
    }

    /// <summary>Reads a method's table of arguments, or fails the reader.</summary>
    public static ReadOnlyMemory<byte> ReadTable(this ref AmqpReader reader)
    {
        if (reader.ReadLongString() is not { IsEmpty: false } table)
            return default;

        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        reader.Require(TryStore(table, ref writer));
        writer.Flush();
        return bytes.WrittenMemory;
    }

    private static bool IsValid(ReadOnlySpan<byte> entries, bool isTable, bool hasShortStrings, int depth)
    {
        var reader = new AmqpReader(entries);
        reader.Require(depth < Limits.MaxHeaderDepth);
        while (!reader.Rest.IsEmpty)
        {
            ReadOnlySpan<byte> value = ReadEntry(ref reader, isTable, hasShortStrings, out _, out char type);
            reader.Require(type is not ('F' or 'A') || IsValid(value, isTable: type == 'F', hasShortStrings, depth + 1));
        }

        return !reader.Failed;
    }

    private static ReadOnlySpan<byte> ReadEntry(
        scoped ref AmqpReader reader, bool isTable, bool hasShortStrings, out ReadOnlySpan<byte> key, out char type)
    {
        key = isTable ? reader.ReadShortString() : default;
        type = (char)reader.ReadOctet();
        uint length = type switch
        {
            'V' => 0,
            't' or 'b' or 'B' => 1,
            's' when hasShortStrings => reader.ReadOctet(),
            's' or 'U' or 'u' => 2,
            'I' or 'i' or 'f' => 4,
            'D' => 5,
            'l' or 'L' or 'd' or 'T' => 8,
            'S' or 'x' or 'A' or 'F' => reader.ReadLong(),
            _ => uint.MaxValue,
        };
        type = type == 's' && hasShortStrings ? 'S' : type;
        return reader.ReadBytes(length);
    }

    private static void StoreEntries(ReadOnlySpan<byte> entries, bool isTable, bool hasShortStrings, ref MessagePackWriter to)
    {
        int count = 0;
        for (var reader = new AmqpReader(entries); !reader.Rest.IsEmpty; count++)
            ReadEntry(ref reader, isTable, hasShortStrings, out _, out _);

        if (isTable)
            to.WriteMapHeader(count);
        else
            to.WriteArrayHeader(count);
        for (var reader = new AmqpReader(entries); !reader.Rest.IsEmpty;)
        {
            ReadOnlySpan<byte> value = ReadEntry(ref reader, isTable, hasShortStrings, out ReadOnlySpan<byte> key, out char type);
            if (isTable)
                to.WriteString(key);
            if (type is 'F' or 'A')
                StoreEntries(value, isTable: type == 'F', hasShortStrings, ref to);
            else
                Store(type, value, ref to);
        }
    }

    // Both formats are big-endian, so a number is only given another code, and keeps its width.
    private static void Store(char type, ReadOnlySpan<byte> value, ref MessagePackWriter to)
    {
        switch (type)
        {
            case 't':
                to.Write(value[0] != 0);
                break;
            case 'S':
                to.WriteString(value);
                break;
            case 'x':
                to.Write(value);
                break;
            case 'T':
                StoreExtension(ref to, PropertyNumbers.TimestampExtension, BinaryPrimitives.ReadInt64BigEndian(value));
                break;
            case 'D':
                int digits = BinaryPrimitives.ReadInt32BigEndian(value[1..]);
                StoreExtension(
                    ref to, PropertyNumbers.DecimalExtension, digits & int.MaxValue, 0, 0, (digits & int.MinValue) | (value[0] << 16));
                break;
            default:
                to.GetSpan(1)[0] = CodeOf(type);
                to.Advance(1);
                to.WriteRaw(value);
                break;
        }
    }

    private static byte CodeOf(char type) => type switch
    {
        'V' => MessagePackCode.Nil,
        'b' => MessagePackCode.Int8,
        'B' => MessagePackCode.UInt8,
        's' or 'U' => MessagePackCode.Int16,
        'u' => MessagePackCode.UInt16,
        'I' => MessagePackCode.Int32,
        'i' => MessagePackCode.UInt32,
        'f' => MessagePackCode.Float32,
        'd' => MessagePackCode.Float64,
        _ => MessagePackCode.Int64,
    };

    private static void StoreExtension(ref MessagePackWriter to, sbyte type, params scoped ReadOnlySpan<long> parts)
    {
        to.WriteExtensionFormatHeader(new ExtensionHeader(type, parts.Length * sizeof(long)));
        foreach (long part in parts)
        {
            BinaryPrimitives.WriteInt64LittleEndian(to.GetSpan(sizeof(long)), part);
            to.Advance(sizeof(long));
        }
    }
}
