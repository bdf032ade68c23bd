using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

/// <summary>Who a broker is. Both ends send one first, and another whenever their configuration changes.</summary>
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
    /// <summary>Whether its folder holds a standalone broker's data, from which it waits to found the cluster.</summary>
    public bool HasSeed { get; init; }

    public bool AgreesWith(NodeInfo other) => Listed.ToHashSet().SetEquals(other.Listed);

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.NodeInfo, HasSeed ? 8 : MaxVersion > 1 ? 7 : 6);
        writer.Write(Name);
        writer.Write(Id);
        writer.Write(Instance);
        Listing.WriteAll(ref writer, Listed);
        ClusterConfig.WriteOptional(ref writer, ClusterConfig);
        writer.Write(MayFound);
        if (MaxVersion > 1 || HasSeed)
            writer.Write(MaxVersion);
        if (HasSeed)
            writer.Write(true);
        return buffer.End(ref writer);
    }
}
