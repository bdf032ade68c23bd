using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>How far a broker has stored the other end's backlog.</summary>
/// <param name="Queue">That backlog's id.</param>
/// <param name="Offset">The place in it after the last message that was stored.</param>
internal readonly record struct LinkMark(long Queue, long Offset)
{
    public static LinkMark Read(ref MessagePackReader reader) => new(reader.ReadInt64(), reader.ReadInt64());

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Queue);
        writer.Write(Offset);
    }
}
