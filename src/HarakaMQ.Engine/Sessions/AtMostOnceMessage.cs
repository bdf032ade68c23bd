using System.Buffers;
using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Sessions;

/// <summary>A message that is in no log. Valid during the call that it is given to.</summary>
internal readonly ref struct AtMostOnceMessage
{
    /// <summary>The client's scoped name.</summary>
    public required ReadOnlySpan<char> Publisher { get; init; }

    public required ulong Run { get; init; }

    /// <summary>Its place among the run's at-most-once messages.</summary>
    public required long Number { get; init; }

    /// <summary>When a broker took it, in milliseconds.</summary>
    public required long Date { get; init; }

    public required ReadOnlySpan<byte> Head { get; init; }

    public required ReadOnlySpan<byte> Body { get; init; }

    /// <summary>The other brokers that it has passed, if any.</summary>
    public ulong[]? Path { get; init; }

    /// <summary>Reads what another member wrote. The reader has failed if it is malformed.</summary>
    public static AtMostOnceMessage Read(scoped ref WireReader reader, PackBuffer buffer) => new()
    {
        Publisher = buffer.TryDecodeName(reader.ReadPrefixed(), out ReadOnlySpan<char> name) ? name : default,
        Run = reader.ReadUInt64(),
        Number = reader.ReadVarint(),
        Date = reader.ReadVarint(),
        Head = reader.ReadPrefixed(),
        Body = reader.ReadPrefixed(),
        Path = ReadPath(ref reader),
    };

    public void Write(IBufferWriter<byte> to)
    {
        var writer = new WireWriter(
            to.GetSpan(Limits.MaxNameBytes + Head.Length + Body.Length + ((7 + Relay.MaxHops) * WireWriter.MaxVarintBytes)));
        writer.WritePrefixed(Encoding.UTF8.GetBytes(Publisher.ToArray()));
        writer.WriteUInt64(Run);
        writer.WriteVarint(Number);
        writer.WriteVarint(Date);
        writer.WritePrefixed(Head);
        writer.WritePrefixed(Body);
        writer.WriteByte((byte)(Path?.Length ?? 0));
        foreach (ulong broker in Path ?? [])
            writer.WriteUInt64(broker);
        to.Advance(writer.Length);
    }

    private static ulong[]? ReadPath(scoped ref WireReader reader)
    {
        ulong[]? path = reader.ReadByte() is > 0 and var hops ? new ulong[hops] : null;
        for (int hop = 0; hop < path?.Length; hop++)
            path[hop] = reader.ReadUInt64();
        return path;
    }
}
