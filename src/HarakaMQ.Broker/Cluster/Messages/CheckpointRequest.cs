using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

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
