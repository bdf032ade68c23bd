using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Describes each member from its last pong.</summary>
internal static class ClusterReport
{
    /// <param name="mine">This broker's node info.</param>
    /// <param name="own">This broker's pong.</param>
    /// <param name="peers">The others.</param>
    /// <param name="master">The master, if it is another broker.</param>
    public static IReadOnlyList<MemberStatus> Describe(NodeInfo mine, Pong own, Peers peers, Peer? master)
    {
        long committed = peers.Up.Select(peer => peer.Pong!.Committed.Index).Append(own.Committed.Index).Max();
        long? masterAhead = master is null ? 0 : DateAhead(master, own);
        return [.. (mine.ClusterConfig?.Members ?? mine.Listed.Select(listed => new Member(listed, listed.Name == mine.Name ? mine.Id : 0)))
            .Select(Of)];

        MemberStatus Of(Member member)
        {
            Peer? peer = peers.FindUp(member.Id);
            Pong? pong = member.Id == mine.Id ? own : peer?.Pong;
            if (pong is null)
            {
                bool answers = !member.IsLeaving && peers.At(member.Address) is { IsUp: true, NodeInfo.ClusterConfig: null };
                return new MemberStatus(member.Name, member.Address, answers ? MemberStatus.Joining : MemberStatus.Down, member.IsVoter);
            }

            string state = mine.ClusterConfig is null ? MemberStatus.Joining
                : (peer is null ? own.MasterTerm > 0 : peer == master) ? MemberStatus.Master
                : pong.HasAny(DiskTrouble.Paused | DiskTrouble.Declines) ? MemberStatus.DiskFull
                : pong.HasAny(DiskTrouble.Stranded) ? MemberStatus.Isolated
                : pong.HasAny(DiskTrouble.Slow) ? MemberStatus.DiskSlow
                : member.IsLeaving || pong.QuorumState == QuorumState.Leaving ? MemberStatus.Leaving
                : pong.IsCurrent ? (member.IsVoter ? MemberStatus.Follower : MemberStatus.Replica)
                : master is null && own.MasterTerm == 0 ? MemberStatus.Isolated
                : MemberStatus.CatchingUp;
            long? ahead = (peer is null ? 0 : DateAhead(peer, own)) - masterAhead;
            return new MemberStatus(
                member.Name, member.Address, state, member.IsVoter, committed - pong.Applied,
                ahead is { } microseconds ? TimeSpan.FromMicroseconds(microseconds) : null, pong.Clients,
                (peer?.NodeInfo ?? mine).MaxVersion);
        }
    }

    private static long? DateAhead(Peer peer, Pong own) => peer.Clock.Offset + peer.Pong!.DateShift - own.DateShift;
}
