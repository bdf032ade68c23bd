using HarakaMQ.Protocol.Bundles;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>A command of one end of the link between a site and its hub. Only brokers write these.</summary>
internal abstract record LinkCommand : Declaration
{
    /// <summary>The most that a link's filters may take together, with two bytes for each. They fit one command and one greeting.</summary>
    public const int MaxFilterBytes = 768;

    public override bool NeedsVersion2 => true;

    public static string[] ReadFilters(PackBuffer buffer, ref MessagePackReader reader)
    {
        string[] filters = new string[PackBuffer.ReadCount(ref reader, MaxFilterBytes)];
        for (int index = 0; index < filters.Length; index++)
            filters[index] = buffer.ReadText(ref reader);
        return filters;
    }

    public static void WriteFilters(ref MessagePackWriter writer, string[] filters)
    {
        writer.WriteArrayHeader(filters.Length);
        foreach (string filter in filters)
            writer.Write(filter);
    }
}

/// <summary>Makes or changes the link's backlog: the queue of what is to cross.</summary>
/// <param name="NewId">This broker's id, if it has no link yet.</param>
/// <param name="Secret">For a new link, what its reply addresses are signed with.</param>
/// <param name="Peer">The other broker's id, which also starts the consumer. Zero while that has not answered.</param>
/// <param name="Sends">The filters of what goes to the other broker.</param>
/// <param name="Takes">Those of what comes from it.</param>
/// <param name="Limits">The backlog's.</param>
internal sealed record OpenLink(ulong NewId, string Secret, ulong Peer, string[] Sends, string[] Takes, QueueLimits Limits) : LinkCommand;

/// <summary>Says where the messages that follow it were first published. They are neighbours in their run and their backlog.</summary>
/// <param name="Queue">The id of the sender's backlog.</param>
/// <param name="Offset">On the wire, the first message's place in it. In the log, the place after the last.</param>
/// <param name="Publisher">A client's label, behind the sites that vouch for it.</param>
/// <param name="Run">That client's run.</param>
/// <param name="Number">The first message's place in it.</param>
/// <param name="Date">When the first broker took them, in milliseconds.</param>
/// <param name="Path">The brokers that they have passed, the sender last.</param>
internal sealed record Relay(long Queue, long Offset, string Publisher, ulong Run, long Number, long Date, ulong[] Path) : LinkCommand
{
    public const int MaxHops = 16;

    // Far beyond any date, and far from an overflow.
    private const long MaxDate = 1L << 48;

    [ThreadStatic]
    private static PackBuffer? _buffer;

    /// <summary>The one that a link's bundle of publishes begins with.</summary>
    public static Relay? At(ReadOnlySpan<byte> bundle)
    {
        var reader = new BundleReader(bundle);
        return reader.NextSeries() ? Read(_buffer ??= new PackBuffer(), reader.Head) as Relay : null;
    }

    public static Relay Read(PackBuffer buffer, ref MessagePackReader reader) => new(
        reader.ReadInt64(), reader.ReadInt64(), buffer.ReadText(ref reader), reader.ReadUInt64(),
        Math.Clamp(reader.ReadInt64(), -MessageNumbers.Max, MessageNumbers.Max), Math.Clamp(reader.ReadInt64(), 0, MaxDate),
        ReadPath(ref reader));

    public static void WritePath(ref MessagePackWriter writer, ulong[] path)
    {
        writer.WriteArrayHeader(path.Length);
        foreach (ulong broker in path)
            writer.Write(broker);
    }

    private static ulong[] ReadPath(ref MessagePackReader reader)
    {
        ulong[] path = new ulong[PackBuffer.ReadCount(ref reader, MaxHops)];
        for (int index = 0; index < path.Length; index++)
            path[index] = reader.ReadUInt64();
        return path;
    }
}
