using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>
/// The master's decisions on members: it grants operators' requests, admits newcomers, and passes a leaving voter's vote on.
/// </summary>
internal sealed class ReconfigurationPlanner(Journal journal, Peers peers, MembershipRequests requests)
{
    /// <summary>The next configuration, one step at a time, or null if none is due. Every committed cut must have been applied.</summary>
    public ClusterConfig? Next(ClusterConfig config)
    {
        if (Grant(config, requests.Pending) is { } own)
            return own;

        foreach (Peer peer in peers.All.Where(peer => peer.IsUp))
        {
            ClusterConfig? next = peer.Member is null
                ? Admit(config, peer)
                : Grant(config, peer.Pong!.MembershipRequest) ?? Reinstate(config, peer);
            if (next is not null)
                return next;
        }

        return Array.Find(config.Members, member => member.IsLeaving) is { } leaving ? PassVoteOn(config, leaving) : null;
    }

    private static ClusterConfig? Grant(ClusterConfig config, MembershipRequest? request)
    {
        if (request is not { Change: var (name, address) } || request.ConfigIndex != config.Cut.Index)
            return null;

        // Adding a voter that has yet to leave takes its removal back.
        if (config.FindStaying(name) is null && Array.Find(config.Members, it => it.Name == name && it.Address == address) is { } leaving)
            return config.Replace(leaving, leaving with { IsLeaving = false });

        ClusterConfig without = config.FindStaying(name) is { } namesake ? config.Dismiss(namesake) : config;
        return address is null ? without : without.With(new Member(new Listing(name, address), Id: 0));
    }

    // An empty folder at a member's address and under its name: the member was just added, or has lost its disk.
    private ClusterConfig? Admit(ClusterConfig config, Peer peer)
    {
        NodeInfo info = peer.NodeInfo!;
        if (info.MaxVersion < journal.Version.Number)
            return null;

        bool isNew = info is { ClusterConfig: null, HasSeed: false } && config.Find(info.Id) is null;
        if (!isNew || !info.Listed.All(config.Knows))
            return null;
        if (config.FindStaying(info.Name) is not { } place || place.Address != peer.Address)
            return null;

        ClusterConfig admitted = config.Dismiss(place).With(new Member(place.Listing, info.Id));
        return admitted.Members.Length <= Limits.MaxMembers ? admitted : null;
    }

    // A voter that was taken as wiped is back with its folder, as when a disk had only failed to mount.
    private static ClusterConfig? Reinstate(ClusterConfig config, Peer peer) =>
        config.Find(peer.Member!.Id) is { IsLeaving: true } old && config.FindStaying(old.Name) is { IsVoter: false } successor
            && successor.Listing == old.Listing
            ? config.Without(successor).Replace(old, old with { IsLeaving = false })
            : null;

    // Raft protects cuts and not bodies, so a majority of the new three must hold every committed record.
    private ClusterConfig? PassVoteOn(ClusterConfig config, Member leaving)
    {
        // If a replica has the leaving voter's name, only it may take the vote, so that a spare replica stays a replica.
        Member? successor = config.Members
            .Where(member => !member.IsVoter && (member.Name == leaving.Name || config.FindStaying(leaving.Name) is not { IsVoter: false }))
            .FirstOrDefault(member => peers.FindUp(member.Id)?.Pong!.IsCurrent == true);
        if (successor is null)
            return null;

        Member promoted = successor with { IsVoter = true };
        ClusterConfig next = config.Without(leaving).Replace(successor, promoted) with { Epoch = config.Epoch + 1 };
        return next.Members.Count(member => member.IsVoter && HoldsAll(member.Id)) > ClusterConfig.Voters / 2 ? next : null;
    }

    private bool HoldsAll(ulong member) => member == journal.Self
        || (peers.FindUp(member)?.Pong is { } pong && !pong.HasAny(DiskTrouble.Discarded) && (pong.Applied >= journal.AppliedCut.Index
            || journal.Logs.All.All(log => pong.SyncedIn(log.Origin) >= journal.AppliedIn(log.Origin))));
}
