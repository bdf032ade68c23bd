using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>One subscription of an MQTT session.</summary>
/// <param name="Share">The name under which sessions share its messages out, or null.</param>
/// <param name="Filter">In the engine's spelling.</param>
/// <param name="Qos">The most that its messages are sent with.</param>
/// <param name="NoLocal">Whether it leaves out the client's own messages.</param>
/// <param name="RetainAsPublished">Whether live messages keep their retain flag.</param>
/// <param name="Id">Its subscription identifier, or zero.</param>
/// <param name="TakesRequests">Whether its client can be told where to reply.</param>
internal sealed record MqttFilter(
    string? Share, string Filter, int Qos, bool NoLocal = false, bool RetainAsPublished = false, int Id = 0, bool TakesRequests = false)
{
    public string Key => KeyOf(Share, Filter);

    /// <summary>For a shared subscription this is its queue's name, which no other group can have.</summary>
    public static string KeyOf(string? share, string filter) => share is null ? filter : $"{Names.GroupPrefix}{share}#{filter}";

    public static MqttFilter Read(PackBuffer buffer, ref MessagePackReader reader) => reader.ReadArrayHeader() == 7
        ? new MqttFilter(
            buffer.ReadOptionalText(ref reader), buffer.ReadText(ref reader), reader.ReadByte(), reader.ReadBoolean(), reader.ReadBoolean(),
            reader.ReadInt32(), reader.ReadBoolean())
        : throw new MessagePackSerializationException("A filter has options that this version does not know.");

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(7);
        writer.Write(Share);
        writer.Write(Filter);
        writer.Write(Qos);
        writer.Write(NoLocal);
        writer.Write(RetainAsPublished);
        writer.Write(Id);
        writer.Write(TakesRequests);
    }
}
