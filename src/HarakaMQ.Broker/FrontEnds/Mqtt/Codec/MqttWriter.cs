using System.Buffers.Binary;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Writes the data types of section 1.5. A varint is <see cref="WireWriter"/>'s own.</summary>
internal static class MqttWriter
{
    public static int SizeOfVarint(long value) => value < 1 << 7 ? 1 : value < 1 << 14 ? 2 : value < 1 << 21 ? 3 : 4;

    public static void WriteTwoBytes(this ref WireWriter writer, int value) =>
        BinaryPrimitives.WriteUInt16BigEndian(writer.Reserve(sizeof(ushort)), (ushort)value);

    public static void WriteFourBytes(this ref WireWriter writer, long value) =>
        BinaryPrimitives.WriteUInt32BigEndian(writer.Reserve(sizeof(uint)), (uint)value);

    public static void WriteBinary(this ref WireWriter writer, scoped ReadOnlySpan<byte> bytes)
    {
        writer.WriteTwoBytes(bytes.Length);
        writer.WriteBytes(bytes);
    }
}
