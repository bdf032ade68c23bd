using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

/// <summary>What brokers say to each other. Each is a MessagePack array of its kind and fields. Fields may be added at the end.</summary>
internal abstract record PeerMessage
{
    /// <summary>The members' logs, and those of former members that queues still refer to.</summary>
    public const int MaxLogs = 1024;

    protected enum Kind
    {
        NodeInfo = 1,
        Ping = 2,
        Pong = 3,
        CheckpointRequest = 4,
        RaftCall = 5,
        RaftAnswer = 6,
    }

    /// <summary>Null if the bytes are malformed or of an unknown kind.</summary>
    public static PeerMessage? Read(PackBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        try
        {
            MessagePackReader reader = buffer.Open(bytes, out int fields);
            return (Kind)reader.ReadInt32() switch
            {
                Kind.NodeInfo => new NodeInfo(
                    buffer.ReadText(ref reader), reader.ReadUInt64(), reader.ReadUInt64(),
                    Listing.ReadAll(buffer, ref reader, Limits.MaxMembers), ClusterConfig.ReadOptional(buffer, ref reader),
                    reader.ReadBoolean(), MaxVersion: fields > 7 ? reader.ReadInt32() : 1),
                Kind.Ping => new Ping(
                    reader.ReadInt64(), (Interest)reader.ReadInt32(), LogPosition.ReadAll(ref reader, MaxLogs), reader.ReadInt64()),
                Kind.Pong => Pong.Read(buffer, ref reader, fields - 1),
                Kind.CheckpointRequest => new CheckpointRequest(LogPosition.ReadAll(ref reader, MaxLogs))
                {
                    Starts = fields > 2 ? LogPosition.ReadAll(ref reader, MaxLogs) : [],
                    MinCut = fields > 3 ? reader.ReadInt64() : 0,
                },
                Kind.RaftCall => RaftCall.Read(buffer, ref reader),
                Kind.RaftAnswer =>
                    new RaftAnswer((RaftResult)reader.ReadInt32(), reader.ReadInt64(), reader.ReadInt64()) { Id = reader.ReadInt64() },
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

/// <summary>Who a broker is. Both ends send one first, and another whenever their roster changes.</summary>
/// <param name="Name">Its name.</param>
/// <param name="Id">The id in its data folder.</param>
/// <param name="Instance">Random for each start, which tells a member from a copy of its folder.</param>
/// <param name="Listed">The member list in its settings.</param>
/// <param name="ClusterConfig">Null until it has been admitted to a cluster.</param>
/// <param name="MayFound">Whether it would take part in founding one.</param>
/// <param name="MaxVersion">The highest version of the state machine that it supports. Release 1 does not send this.</param>
internal sealed record NodeInfo(
    string Name, ulong Id, ulong Instance, Listing[] Listed, ClusterConfig? ClusterConfig, bool MayFound, int MaxVersion = 1) : PeerMessage
{
    public bool AgreesWith(NodeInfo other) => Listed.ToHashSet().SetEquals(other.Listed);

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.NodeInfo, MaxVersion > 1 ? 7 : 6);
        writer.Write(Name);
        writer.Write(Id);
        writer.Write(Instance);
        Listing.WriteAll(ref writer, Listed);
        ClusterConfig.WriteOptional(ref writer, ClusterConfig);
        writer.Write(MayFound);
        if (MaxVersion > 1)
            writer.Write(MaxVersion);
        return buffer.End(ref writer);
    }
}

/// <summary>What is worth a pong without waiting for the next ping.</summary>
internal enum Interest
{
    None = 0,

    /// <summary>The master's: each sync may allow a cut.</summary>
    Syncs = 1,

    /// <summary>A follower's, in its master.</summary>
    Commits = 2,
}

/// <summary>Asks for a pong, and says what to send from now on. Records flow as they come, until a ping leaves their log out.</summary>
/// <param name="SentAt">The sender's monotonic time, in microseconds.</param>
/// <param name="Interest">When to send further pongs.</param>
/// <param name="Wants">The logs that the sender takes from this member, each with the end of its copy.</param>
/// <param name="CutsFrom">The first committed cut that it wants, or zero if Raft brings it the cuts.</param>
internal sealed record Ping(long SentAt, Interest Interest, LogPosition[] Wants, long CutsFrom) : PeerMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Ping, 4);
        writer.Write(SentAt);
        writer.Write((int)Interest);
        LogPosition.WriteAll(ref writer, Wants);
        writer.Write(CutsFrom);
        return buffer.End(ref writer);
    }
}

/// <summary>Asks for the newest checkpoint, and for the segments that it needs beyond the ends of the sender's logs.</summary>
internal sealed record CheckpointRequest(LogPosition[] Ends) : PeerMessage
{
    /// <summary>From a member whose state is wrong: it also needs the live segments before these positions.</summary>
    public LogPosition[] Starts { get; init; } = [];

    /// <summary>From a member whose state is wrong: the checkpoint must include this cut.</summary>
    public long MinCut { get; init; }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.CheckpointRequest, MinCut > 0 ? 3 : 1);
        LogPosition.WriteAll(ref writer, Ends);
        if (MinCut > 0)
        {
            LogPosition.WriteAll(ref writer, Starts);
            writer.Write(MinCut);
        }

        return buffer.End(ref writer);
    }
}
