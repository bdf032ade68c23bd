using System.Buffers.Binary;
using System.Globalization;
using System.Text;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

/// <summary>Turns a stored map into a field table, with the type letters of RabbitMQ's errata, which every client reads.</summary>
internal static class FieldTableWriter
{
    /// <summary>Writes the entries of an untrusted map, but for those that AMQP cannot name, or that are to be replaced.</summary>
    /// <exception cref="Exception">One that <see cref="PackBuffer.IsMalformed"/> knows.</exception>
    public static void WriteEntries(ref MessagePackReader map, FrameWriter to, Dictionary<string, object?>? replaced = null, int depth = 0)
    {
        for (int left = map.ReadMapHeader(); left > 0; left--)
        {
            ReadOnlySpan<byte> key = map.ReadStringSequence().GetValueOrDefault().FirstSpan;
            if (key.Length > byte.MaxValue || replaced?.ContainsKey(Encoding.UTF8.GetString(key)) == true)
                PackBuffer.SkipFields(ref map, count: 1);
            else
                Write(ref map, to.ShortString(key), depth + 1);
        }
    }

    private static void Write(ref MessagePackReader value, FrameWriter to, int depth)
    {
        if (LetterOf(value.NextCode) is not '\0' and var letter)
        {
            to.Octet(letter).Bytes(value.ReadRaw().FirstSpan[1..]);
            return;
        }

        _ = value.NextMessagePackType switch
        {
            MessagePackType.Boolean => to.Octet('t').Flag(value.ReadBoolean()),
            MessagePackType.Integer => to.Octet('l').LongLong((ulong)value.ReadInt64()),
            MessagePackType.String => to.Octet('S').LongString(value.ReadStringSequence()!.Value.FirstSpan),
            MessagePackType.Binary => to.Octet('x').LongString(value.ReadBytes()!.Value.FirstSpan),
            MessagePackType.Extension => WriteExtension(value.ReadExtensionFormat(), to),
            MessagePackType.Array or MessagePackType.Map when depth < Limits.MaxHeaderDepth => WriteNested(ref value, to, depth),
            _ => throw new MessagePackSerializationException("A header is malformed or nested too deep."),
        };
    }

    private static char LetterOf(byte code) => code switch
    {
        MessagePackCode.Nil => 'V',
        MessagePackCode.Int8 => 'b',
        MessagePackCode.UInt8 => 'B',
        MessagePackCode.Int16 => 's',
        MessagePackCode.UInt16 => 'u',
        MessagePackCode.Int32 => 'I',
        MessagePackCode.UInt32 => 'i',
        MessagePackCode.Float32 => 'f',
        MessagePackCode.Float64 => 'd',
        _ => '\0',
    };

    private static FrameWriter WriteNested(ref MessagePackReader value, FrameWriter to, int depth)
    {
        bool isTable = value.NextMessagePackType == MessagePackType.Map;
        int start = to.Octet(isTable ? 'F' : 'A').BeginLength();
        if (isTable)
            WriteEntries(ref value, to, replaced: null, depth);
        for (int left = isTable ? 0 : value.ReadArrayHeader(); left > 0; left--)
            Write(ref value, to, depth + 1);
        to.EndLength(start);
        return to;
    }

    private static FrameWriter WriteExtension(ExtensionResult extension, FrameWriter to)
    {
        if (extension is { TypeCode: PropertyNumbers.TimestampExtension, Data.Length: 8 })
            return to.Octet('T').LongLong((ulong)PartOf(0));
        if (extension is not { TypeCode: PropertyNumbers.DecimalExtension, Data.Length: 32 })
            throw new MessagePackSerializationException("A header has an unknown type.");

        // AMQP's decimal has 31 bits of digits. A longer one travels as its text, and so loses none.
        (int low, int middle, int high, int flags) = ((int)PartOf(0), (int)PartOf(1), (int)PartOf(2), (int)PartOf(3));
        return low >= 0 && (middle | high) == 0
            ? to.Octet('D').Octet(flags >> 16).Long((uint)(low | (flags & int.MinValue)))
            : to.Octet('S').LongString(
                Encoding.UTF8.GetBytes(
                    new decimal(low, middle, high, flags < 0, (byte)(flags >> 16)).ToString(CultureInfo.InvariantCulture)));

        long PartOf(int index) => BinaryPrimitives.ReadInt64LittleEndian(extension.Data.FirstSpan[(index * sizeof(long))..]);
    }
}
