using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>A site's greeting, and its hub's answer, which has no name and no filters.</summary>
/// <param name="Broker">The sender's id.</param>
/// <param name="Mark">From where the other end is to go on.</param>
/// <param name="Name">What a hub without keys calls the site.</param>
/// <param name="Sends">The filters of what goes up.</param>
/// <param name="Takes">Those of what comes down.</param>
internal sealed record LinkHello(ulong Broker, LinkMark Mark, string Name, string[] Sends, string[] Takes) : SessionMessage
{
    public const int MaxNameCharacters = 48;

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.LinkHello, 6);
        writer.Write(Broker);
        Mark.Write(ref writer);
        writer.Write(Name);
        LinkCommand.WriteFilters(ref writer, Sends);
        LinkCommand.WriteFilters(ref writer, Takes);
        return buffer.End(ref writer);
    }
}

/// <param name="Frames">How many of this session's frames are committed.</param>
/// <param name="IsFull">Whether the rest wait for room on the disk.</param>
internal sealed record LinkAck(long Frames, bool IsFull) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.LinkAck, 2);
        writer.Write(Frames);
        writer.Write(IsFull);
        return buffer.End(ref writer);
    }
}

/// <summary>Why a hub takes no more on this session.</summary>
internal sealed record LinkRefusal(string Text) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.LinkRefusal, 1);
        writer.Write(Text);
        return buffer.End(ref writer);
    }
}
