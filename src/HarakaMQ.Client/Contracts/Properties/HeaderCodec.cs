using System.Buffers;
using System.Buffers.Binary;
using System.Collections;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Client.Contracts.Properties;

/// <summary>Headers as MessagePack. Each number is written at its own width, so that it arrives as the type that it left as.</summary>
internal static class HeaderCodec
{
    private const sbyte DecimalType = PropertyNumbers.DecimalExtension;
    private const sbyte TimestampType = PropertyNumbers.TimestampExtension;

    /// <exception cref="WireFormattingException">A value has a type that RabbitMQ's tables do not, or is nested too deep.</exception>
    public static void Write(ref MessagePackWriter writer, object? value, int depth = 0)
    {
        switch (value)
        {
            case null: writer.WriteNil(); break;
            case string text: writer.Write(text); break;
            case byte[] text: writer.WriteString(text); break;
            case BinaryTableValue binary: writer.Write(binary.Bytes.AsSpan()); break;
            case bool flag: writer.Write(flag); break;
            case sbyte number: writer.WriteInt8(number); break;
            case byte number: writer.WriteUInt8(number); break;
            case short number: writer.WriteInt16(number); break;
            case ushort number: writer.WriteUInt16(number); break;
            case int number: writer.WriteInt32(number); break;
            case uint number: writer.WriteUInt32(number); break;
            case long number: writer.WriteInt64(number); break;
            case float number: writer.Write(number); break;
            case double number: writer.Write(number); break;
            case decimal number: WriteExtension(ref writer, DecimalType, [.. decimal.GetBits(number).Select(part => (long)part)]); break;
            case AmqpTimestamp time: WriteExtension(ref writer, TimestampType, [time.UnixTime]); break;
            case IDictionary or IDictionary<string, object?> or IList when depth == Limits.MaxHeaderDepth:
                throw new WireFormattingException(
                    $"Not sent: the headers are nested more than {Limits.MaxHeaderDepth} deep. Flatten them.");
            case IDictionary<string, object?> table:
                WriteTable(ref writer, [.. table.Select(entry => (entry.Key, entry.Value))], depth);
                break;
            case IDictionary table:
                WriteTable(ref writer, [.. table.Keys.Cast<object>().Select(key => ($"{key}", table[key]))], depth);
                break;
            case IList list:
                writer.WriteArrayHeader(list.Count);
                foreach (object? item in list)
                    Write(ref writer, item, depth + 1);
                break;
            default:
                throw new WireFormattingException(
                    $"Not sent: a header cannot hold a {value.GetType().Name}. "
                    + "Use a string, bytes, a number, a bool, an AmqpTimestamp, a list or a table.");
        }
    }

    /// <summary>Reads untrusted bytes. Nothing is sized by a count that they claim.</summary>
    public static object? Read(ref MessagePackReader reader, int depth = 0) => reader.NextCode switch
    {
        MessagePackCode.Int8 => reader.ReadSByte(),
        MessagePackCode.UInt8 => reader.ReadByte(),
        MessagePackCode.Int16 => reader.ReadInt16(),
        MessagePackCode.UInt16 => reader.ReadUInt16(),
        MessagePackCode.Int32 => reader.ReadInt32(),
        MessagePackCode.UInt32 => reader.ReadUInt32(),
        MessagePackCode.Float32 => reader.ReadSingle(),
        _ => reader.NextMessagePackType switch
        {
            MessagePackType.Nil when reader.TryReadNil() => null,
            MessagePackType.Boolean => reader.ReadBoolean(),
            MessagePackType.Integer => reader.ReadInt64(),
            MessagePackType.Float => reader.ReadDouble(),
            MessagePackType.String => reader.ReadStringSequence()!.Value.ToArray(),
            MessagePackType.Binary => new BinaryTableValue(reader.ReadBytes()!.Value.ToArray()),
            MessagePackType.Extension => ReadExtension(reader.ReadExtensionFormat()),
            MessagePackType.Array when depth < Limits.MaxHeaderDepth => ReadList(ref reader, depth),
            MessagePackType.Map when depth < Limits.MaxHeaderDepth => (object)ReadTable(ref reader, depth),
            _ => throw new MessagePackSerializationException("A header is malformed or nested too deep."),
        },
    };

    private static void WriteTable(ref MessagePackWriter writer, (string Key, object? Value)[] entries, int depth)
    {
        writer.WriteMapHeader(entries.Length);
        foreach ((string key, object? value) in entries)
        {
            writer.Write(key);
            Write(ref writer, value, depth + 1);
        }
    }

    private static void WriteExtension(ref MessagePackWriter writer, sbyte type, long[] parts)
    {
        byte[] bytes = new byte[parts.Length * sizeof(long)];
        for (int index = 0; index < parts.Length; index++)
            BinaryPrimitives.WriteInt64LittleEndian(bytes.AsSpan(index * sizeof(long)), parts[index]);
        writer.WriteExtensionFormat(new ExtensionResult(type, bytes));
    }

    private static object ReadExtension(ExtensionResult extension)
    {
        long[] parts = extension.Data.Length is 8 or 32
            ? [.. extension.Data.ToArray().Chunk(sizeof(long)).Select(part => BinaryPrimitives.ReadInt64LittleEndian(part))]
            : [];
        return (extension.TypeCode, parts) switch
        {
            (TimestampType, [var seconds]) => new AmqpTimestamp(seconds),
            (DecimalType, [var low, var middle, var high, var flags]) when (byte)(flags >> 16) <= 28 =>
                new decimal((int)low, (int)middle, (int)high, isNegative: flags < 0, scale: (byte)(flags >> 16)),
            _ => throw new MessagePackSerializationException("A header has an unknown type."),
        };
    }

    private static List<object?> ReadList(ref MessagePackReader reader, int depth)
    {
        List<object?> list = [];
        for (int count = PackBuffer.ReadCount(ref reader, Limits.MaxHeaderBytes); count > 0; count--)
            list.Add(Read(ref reader, depth + 1));
        return list;
    }

    private static Dictionary<string, object?> ReadTable(ref MessagePackReader reader, int depth)
    {
        Dictionary<string, object?> table = [];
        for (int count = checked((ushort)reader.ReadMapHeader()); count > 0; count--)
            table[reader.ReadString() ?? ""] = Read(ref reader, depth + 1);
        return table;
    }
}
