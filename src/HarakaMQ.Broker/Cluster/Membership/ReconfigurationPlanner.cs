using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>The master's decisions on members: it grants wishes, admits newcomers, and passes a leaving voter's vote on.</summary>
internal sealed class ReconfigurationPlanner(Journal journal, Peers peers, MembershipRequests petitions)
{
    /// <summary>The next roster, one step at a time, or null if this one is right. Every committed cut must have been applied.</summary>
    public ClusterConfig? Next(ClusterConfig roster)
    {
        if (Grant(roster, petitions.Wish) is { } own)
            return own;

        foreach (Peer peer in peers.All.Where(peer => peer.IsUp))
        {
            if ((peer.Member is null ? Admit(roster, peer) : Grant(roster, peer.Pong!.Wish) ?? Reinstate(roster, peer)) is { } next)
                return next;
        }

        return Array.Find(roster.Members, member => member.IsLeaving) is { } leaving ? PassVoteOn(roster, leaving) : null;
    }

    private static ClusterConfig? Grant(ClusterConfig roster, Wish? wish)
    {
        if (wish is not { Change: var (name, address) } || wish.RosterIndex != roster.Cut.Index)
            return null;

        // Adding a voter that has yet to leave takes its removal back.
        if (roster.FindStaying(name) is null && Array.Find(roster.Members, it => it.Name == name && it.Address == address) is { } leaving)
            return roster.Replace(leaving, leaving with { IsLeaving = false });

        ClusterConfig without = roster.FindStaying(name) is { } namesake ? roster.Dismiss(namesake) : roster;
        return address is null ? without : without.With(new Member(new Listing(name, address), Id: 0));
    }

    // An empty folder at a member's address and under its name: the member was just added, or has lost its disk.
    private static ClusterConfig? Admit(ClusterConfig roster, Peer peer)
    {
        NodeInfo card = peer.NodeInfo!;
        if (card.ClusterConfig is not null || roster.Find(card.Id) is not null || !card.Listed.All(roster.Knows)
            || roster.FindStaying(card.Name) is not { } place || place.Address != peer.Address)
        {
            return null;
        }

        ClusterConfig admitted = roster.Dismiss(place).With(new Member(place.Listing, card.Id));
        return admitted.Members.Length <= Limits.MaxMembers ? admitted : null;
    }

    // A voter that was taken as wiped is back with its folder, as when a disk had only failed to mount.
    private static ClusterConfig? Reinstate(ClusterConfig roster, Peer peer) =>
        roster.Find(peer.Member!.Id) is { IsLeaving: true } old && roster.FindStaying(old.Name) is { IsVoter: false } heir
            && heir.Listing == old.Listing
            ? roster.Without(heir).Replace(old, old with { IsLeaving = false })
            : null;

    // Raft protects cuts and not bodies, so a majority of the new three must hold every committed record.
    private ClusterConfig? PassVoteOn(ClusterConfig roster, Member leaving)
    {
        // A leaving voter's namesake is its heir, so that a spare replica stays what the operator made it.
        Member? heir = roster.Members
            .Where(member => !member.IsVoter && (member.Name == leaving.Name || roster.FindStaying(leaving.Name) is not { IsVoter: false }))
            .FirstOrDefault(member => peers.FindUp(member.Id)?.Pong!.IsCurrent == true);
        if (heir is null)
            return null;

        ClusterConfig next = roster.Without(leaving).Replace(heir, heir with { IsVoter = true }) with { Epoch = roster.Epoch + 1 };
        return next.Members.Count(member => member.IsVoter && HoldsAll(member.Id)) > ClusterConfig.Voters / 2 ? next : null;
    }

    private bool HoldsAll(ulong member) => member == journal.Self
        || (peers.FindUp(member)?.Pong is { } pong && (pong.Applied >= journal.AppliedCut.Index
            || journal.Logs.All.All(log => pong.SyncedIn(log.Origin) >= journal.AppliedIn(log.Origin))));
}
