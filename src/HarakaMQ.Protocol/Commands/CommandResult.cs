using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>
/// The reply, return or refusal for <paramref name="Count"/> commands of one run that end with number <paramref name="Last"/>.
/// </summary>
internal sealed record CommandResult(StreamKind Stream, ulong Run, long Last, int Count, Reply Reply)
{
    public const int Fields = 8;

    public long First => Last - Count + 1;

    public static CommandResult Read(ref MessagePackReader reader) => new(
        (StreamKind)reader.ReadInt32(), reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt32(),
        new Reply((ReplyCode)reader.ReadUInt16(), reader.ReadString() ?? "", reader.ReadInt64(), reader.ReadInt32()));

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write((int)Stream);
        writer.Write(Run);
        writer.Write(Last);
        writer.Write(Count);
        writer.Write((ushort)Reply.Code);
        writer.Write(Reply.Text);
        writer.Write(Reply.Messages);
        writer.Write(Reply.Consumers);
    }
}
