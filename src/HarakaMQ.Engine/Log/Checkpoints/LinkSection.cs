using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The one of the <see cref="SnapshotSections"/> on links between brokers. It is empty at version 1.</summary>
internal static class LinkSection
{
    public static void Write(ref MessagePackWriter writer, LinkState link)
    {
        writer.Write(link.Client.Name);
        writer.Write(link.Self);
        writer.Write(link.Secret);
        writer.Write(link.Peer);
        LinkCommand.WriteFilters(ref writer, link.Takes);
        link.Mark.Write(ref writer);
    }

    public static void Read(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        ClientRecord client = state.Clients[reader.ReadString()!];
        state.Links.Add(client.Link = new LinkState(client, reader.ReadUInt64(), reader.ReadString()!)
        {
            Peer = reader.ReadUInt64(),
            Takes = LinkCommand.ReadFilters(buffer, ref reader),
            Mark = LinkMark.Read(ref reader),
        });
    }
}
