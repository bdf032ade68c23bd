using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>
/// What goes on a session's urgent lane: about the session, not part of a durable stream. Each is a MessagePack array of its
/// kind and fields. Fields may be added at the end.
/// </summary>
internal abstract record SessionMessage
{
    public const byte AtMostOnceKind = (byte)Kind.AtMostOnce;

    protected enum Kind
    {
        Hello = 1,
        Result = 2,
        StatusRequest = 3,
        AdminReply = 4,
        MemberList = 5,
        MoveHint = 6,
        HealthProbe = 7,
        Watch = 8,
        MemberChange = 9,
        BrokerGreeting = 10,
        Revocation = 11,
        WatchRefusal = 12,
        QueueChange = 13,
        FullQueue = 14,
        ResultsKept = 15,
        UnreadList = 16,
        Handover = 17,
        AtMostOnce = 18,
        AtMostOnceResult = 19,
        LinkHello = 20,
        LinkAck = 21,
        LinkRefusal = 22,
    }

    /// <summary>Null if the bytes are malformed or of an unknown kind.</summary>
    public static SessionMessage? Read(PackBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        try
        {
            MessagePackReader reader = buffer.Open(bytes, out int fields);
            return (Kind)reader.ReadInt32() switch
            {
                Kind.Hello => new Hello(
                    buffer.ReadText(ref reader), reader.ReadUInt64(), reader.ReadUInt64(),
                    reader.ReadInt64(), reader.ReadInt32(), reader.ReadBoolean(), reader.ReadInt64(), reader.ReadUInt32())
                {
                    Features = fields > 9 ? (Features)reader.ReadUInt64() : Features.None,
                },
                Kind.Result => new ResultMessage(CommandResult.Read(ref reader)),
                Kind.StatusRequest when fields > 1 =>
                    new AdminCommand((AdminVerb)reader.ReadInt32(), reader.ReadString() ?? "", reader.ReadInt64())
                    {
                        Limits = fields > 4 ? QueueLimits.Read(ref reader) : null,
                        User = fields > 5 ? User.Read(ref reader) : null,
                    },
                Kind.StatusRequest => new StatusRequest(),
                Kind.AdminReply => new AdminReply(reader.ReadString() ?? "", reader.ReadBoolean())
                {
                    AnswersCommand = fields > 3 && reader.ReadBoolean(),
                },
                Kind.MemberList => MemberList.Read(buffer, ref reader),
                Kind.MoveHint => new MoveHint(buffer.ReadText(ref reader)),
                Kind.HealthProbe => new HealthProbe(),
                Kind.Watch => new Watch(reader.ReadInt64(), buffer.ReadOptionalText(ref reader)),
                Kind.MemberChange => new MemberChange(buffer.ReadText(ref reader), buffer.ReadOptionalText(ref reader)),
                Kind.BrokerGreeting => new BrokerGreeting(),
                Kind.Revocation => new Revocation(buffer.ReadText(ref reader), reader.ReadBoolean(), fields > 3 && reader.ReadBoolean()),
                Kind.WatchRefusal => new WatchRefusal(reader.ReadInt64(), reader.ReadString() ?? ""),
                Kind.QueueChange => new QueueChange(reader.ReadString() ?? "", reader.ReadInt64(), reader.ReadBoolean()),
                Kind.FullQueue => new FullQueue(reader.ReadString(), fields > 2 && reader.ReadBoolean()),
                Kind.ResultsKept => new ResultsKept(),
                Kind.UnreadList => UnreadList.Read(buffer, ref reader),
                Kind.Handover => new Handover(),
                Kind.LinkHello => new LinkHello(
                    reader.ReadUInt64(), LinkMark.Read(ref reader), buffer.ReadText(ref reader),
                    LinkCommand.ReadFilters(buffer, ref reader), LinkCommand.ReadFilters(buffer, ref reader)),
                Kind.LinkAck => new LinkAck(reader.ReadInt64(), reader.ReadBoolean()),
                Kind.LinkRefusal => new LinkRefusal(reader.ReadString() ?? ""),
                Kind.AtMostOnceResult =>
                    new AtMostOnceResult(reader.ReadInt64(), new Reply((ReplyCode)reader.ReadUInt16(), reader.ReadString() ?? "")),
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

    protected static ReadOnlySpan<byte> WriteAlone(PackBuffer buffer, Kind kind)
    {
        MessagePackWriter writer = Begin(buffer, kind, 0);
        return buffer.End(ref writer);
    }
}
