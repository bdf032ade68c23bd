using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol;

/// <summary>
/// What goes on a session's urgent lane: about the session, not part of a durable stream. Each is a MessagePack array of its
/// kind and fields. Fields may be added at the end.
/// </summary>
internal abstract record SessionMessage
{
    protected enum Kind
    {
        Hello = 1,
        Outcome = 2,
        StatusRequest = 3,
        StatusReply = 4,
    }

    /// <summary>Null if the bytes are malformed or of an unknown kind.</summary>
    public static SessionMessage? Read(PackBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        try
        {
            MessagePackReader reader = buffer.Open(bytes, out _);
            return (Kind)reader.ReadInt32() switch
            {
                Kind.Hello => new Hello(
                    buffer.ReadText(ref reader), reader.ReadUInt64(), reader.ReadUInt64(),
                    reader.ReadInt64(), reader.ReadInt32(), reader.ReadBoolean(), reader.ReadInt64()),
                Kind.Outcome => new Outcome(
                    (StreamKind)reader.ReadInt32(), reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt32(),
                    new Reply((ReplyCode)reader.ReadUInt16(), reader.ReadString() ?? "", reader.ReadInt64(), reader.ReadInt32())),
                Kind.StatusRequest => new StatusRequest(),
                Kind.StatusReply => new StatusReply(reader.ReadString() ?? ""),
                _ => null,
            };
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return null;
        }
    }

    public abstract ReadOnlySpan<byte> Write(PackBuffer buffer);

    protected static MessagePackWriter Begin(PackBuffer buffer, Kind kind, int fields)
    {
        MessagePackWriter writer = buffer.Begin(1 + fields);
        writer.Write((int)kind);
        return writer;
    }
}

/// <summary>A client's first words on a session. Data follows at once, without waiting for an answer.</summary>
/// <param name="ClientId">The client's name, chosen or random.</param>
/// <param name="Run">This run of the client.</param>
/// <param name="Predecessor">The last run that a broker accepted from this folder, or zero.</param>
/// <param name="Attempt">Counts this run's sessions, so that a late opening cannot displace a newer one.</param>
/// <param name="LeaseSeconds">How long the run may be silent before its consumers are taken as away.</param>
/// <param name="HasEarlierAcks">Whether earlier runs' control commands are still to come. It says hello again once they are in.</param>
/// <param name="ControlConfirmed">
/// How many of this run's control commands are confirmed. A broker that knows of fewer has lost some.
/// </param>
internal sealed record Hello(
    string ClientId, ulong Run, ulong Predecessor, long Attempt, int LeaseSeconds, bool HasEarlierAcks,
    long ControlConfirmed) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Hello, 7);
        writer.Write(ClientId);
        writer.Write(Run);
        writer.Write(Predecessor);
        writer.Write(Attempt);
        writer.Write(LeaseSeconds);
        writer.Write(HasEarlierAcks);
        writer.Write(ControlConfirmed);
        return buffer.End(ref writer);
    }
}

/// <summary>
/// What came of <paramref name="Count"/> commands that end with number <paramref name="Last"/>: a reply, a return or a refusal.
/// </summary>
internal sealed record Outcome(StreamKind Stream, ulong Run, long Last, int Count, Reply Reply) : SessionMessage
{
    public long First => Last - Count + 1;

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Outcome, 8);
        writer.Write((int)Stream);
        writer.Write(Run);
        writer.Write(Last);
        writer.Write(Count);
        writer.Write((ushort)Reply.Code);
        writer.Write(Reply.Text);
        writer.Write(Reply.Messages);
        writer.Write(Reply.Consumers);
        return buffer.End(ref writer);
    }
}

/// <summary>Needs no hello and leaves no trace in the broker.</summary>
internal sealed record StatusRequest : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.StatusRequest, 0);
        return buffer.End(ref writer);
    }
}

internal sealed record StatusReply(string Json) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.StatusReply, 1);
        writer.Write(Json);
        return buffer.End(ref writer);
    }
}
