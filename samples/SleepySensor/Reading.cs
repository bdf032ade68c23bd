using System.Text.Json.Serialization;
using MessagePack;
using MessagePack.Formatters;

namespace SleepySensor;

internal readonly record struct Reading(double Celsius, int BatteryPercent);

[JsonSerializable(typeof(Reading))]
internal sealed partial class ReadingJson : JsonSerializerContext;

/// <summary>Written by hand, so that it needs no reflection and works under Native AOT.</summary>
internal sealed class ReadingFormatter : IMessagePackFormatter<Reading>
{
    public static readonly ReadingFormatter Instance = new();

    public void Serialize(ref MessagePackWriter writer, Reading value, MessagePackSerializerOptions options)
    {
        writer.WriteArrayHeader(2);
        writer.Write(value.Celsius);
        writer.Write(value.BatteryPercent);
    }

    public Reading Deserialize(ref MessagePackReader reader, MessagePackSerializerOptions options)
    {
        reader.ReadArrayHeader();
        return new Reading(reader.ReadDouble(), reader.ReadInt32());
    }
}
