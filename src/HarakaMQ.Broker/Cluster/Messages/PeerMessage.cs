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
                    reader.ReadBoolean(), MaxVersion: fields > 7 ? reader.ReadInt32() : 1)
                {
                    HasSeed = fields > 8 && reader.ReadBoolean(),
                },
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
