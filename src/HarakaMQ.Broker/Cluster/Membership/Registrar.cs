using System.Text;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>Keeps the newest roster that this broker has heard of, and founds the cluster if nobody has one.</summary>
internal sealed class Registrar
{
    private readonly MemberFile _file;
    private readonly RandomSource _random;

    public Registrar(MemberFile file, BrokerOptions options, RandomSource random)
    {
        (_file, _random) = (file, random);
        NodeInfo = new NodeInfo(options.Name, file.Id, Instance: random(), options.Cluster!.Members, ClusterConfig: null, file.MayFound);
        Consider(file.ClusterConfig);
    }

    /// <summary>How this broker introduces itself. A new instance whenever the roster changes.</summary>
    public NodeInfo NodeInfo { get; private set; }

    /// <summary>Null until this broker has been admitted. It may be newer than any cut that has been applied here.</summary>
    public ClusterConfig? ClusterConfig => NodeInfo.ClusterConfig;

    /// <summary>Null before this broker is admitted, and after it is removed.</summary>
    public Member? Self => ClusterConfig?.Find(NodeInfo.Id);

    public MemberList? Addresses { get; private set; }

    public void Consider(ClusterConfig? offered)
    {
        if (offered is null || (ClusterConfig is null ? offered.Find(NodeInfo.Id) is null : !IsNewer(offered, ClusterConfig)))
            return;

        if (offered != _file.ClusterConfig && offered.Find(NodeInfo.Id) is not null)
            _file.Save(offered);
        NodeInfo = NodeInfo with { ClusterConfig = offered };
        string[] addresses = [.. offered.Staying.Select(member => member.Address)];
        Addresses = new MemberList(Crc32C.Of(Encoding.UTF8.GetBytes(string.Join(',', addresses))) | 1, addresses);
    }

    /// <summary>
    /// The first by name founds the cluster, once every listed broker answers and has none. A majority would not do: a wiped broker
    /// and one that never ran could found a second cluster while the holder of the data is down.
    /// </summary>
    public void FoundIfDue(Peers peers)
    {
        if (ClusterConfig is not null || NodeInfo.Listed.Any(listed => string.CompareOrdinal(listed.Name, NodeInfo.Name) < 0))
            return;

        List<Member> members = [];
        foreach (Listing listed in NodeInfo.Listed)
        {
            NodeInfo? card = listed.Name == NodeInfo.Name ? NodeInfo : peers.At(listed.Address) is { IsUp: true } peer ? peer.NodeInfo : null;
            if (card is not { ClusterConfig: null, MayFound: true } || card.Name != listed.Name || !card.AgreesWith(NodeInfo))
                return;
            members.Add(new Member(listed, card.Id, IsVoter: members.Count < ClusterConfig.Voters));
        }

        if (members.DistinctBy(member => member.Id).Count() == members.Count)
            Consider(new ClusterConfig(_random(), Cut: default, Epoch: 0, [.. members], Former: []));
    }

    private static bool IsNewer(ClusterConfig offered, ClusterConfig known) =>
        offered.ClusterId == known.ClusterId && offered.Cut.Index > known.Cut.Index;
}
