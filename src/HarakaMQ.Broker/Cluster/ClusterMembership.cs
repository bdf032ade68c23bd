using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Answers clients' and operators' questions about the cluster.</summary>
internal sealed class ClusterMembership(
    LocalNode local, Peers peers, LeaderTracker leader, MembershipRequests requests, Balancer balancer, PongSource pongs,
    StateVerifier verifier) : IMembership
{
    public MemberList? Members => local.Addresses;

    public long? VerifiedCut => verifier.VerifiedCut;

    public AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay)
    {
        if (leader.QuorumState == QuorumState.Minority && !isUnderWay)
        {
            return AdminReply.Refuse(
                $"Nothing changed: '{local.NodeInfo.Name}' is cut off from the majority. "
                + "Ask another member, or start those that are down.");
        }

        bool mayAsk = leader.IsCurrent || isUnderWay;
        return local.ClusterConfig is { } config && mayAsk ? requests.Ask(now, config, change, ref isUnderWay) : null;
    }

    public IReadOnlyList<MemberStatus> Describe(Instant now) =>
        ClusterReport.Describe(local.NodeInfo, pongs.Make(now), peers, leader.Master);

    public IEnumerable<string> Spread(Instant now, int clients) => balancer.Spread(now, clients);
}
