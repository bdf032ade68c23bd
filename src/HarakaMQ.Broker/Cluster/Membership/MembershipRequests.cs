using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>Checks an operator's changes, holds one for the master to find, and answers when the configuration shows it.</summary>
internal sealed class MembershipRequests(LocalNode local, Peers peers)
{
    private static readonly TimeSpan RequestTimeout = TimeSpan.FromSeconds(2);

    private Instant _expiresAt;

    public MembershipRequest? Pending { get; private set; }

    public void Advance(Instant now)
    {
        if (now >= _expiresAt || Pending?.ConfigIndex != local.ClusterConfig?.Cut.Index)
            Pending = null;
    }

    /// <summary>Null while the answer is not known yet.</summary>
    public AdminReply? Ask(Instant now, ClusterConfig config, MemberChange change, ref bool isUnderWay)
    {
        if (change.Address is not null)
        {
            if (MemberNames.Check(change.Name, change.Address, out Listing listing) is { } problem)
                return AdminReply.Refuse($"Not added: {problem}.");
            if (CheckAdd(config, listing, isUnderWay) is { } reply)
                return reply;
            change = change with { Address = listing.Address };
        }
        else if (config.FindStaying(change.Name) is not { } member)
        {
            return ReportRemoval(config, change.Name, isUnderWay);
        }
        else if (member.IsVoter && IsUp(member) && config.Staying.Count() <= ClusterConfig.Voters)
        {
            return AdminReply.Refuse(
                $"Not removed: '{change.Name}' is running, and a cluster needs three voters. "
                + "First add the member that will take its place.");
        }

        Pending = new MembershipRequest(config.Cut.Index, change);
        _expiresAt = now + RequestTimeout;
        isUnderWay = true;
        return null;
    }

    private AdminReply? CheckAdd(ClusterConfig config, Listing listing, bool isUnderWay)
    {
        Member? namesake = config.FindStaying(listing.Name);
        if (namesake?.Listing == listing)
        {
            return new AdminReply(!isUnderWay ? $"{listing} is a member already."
                : namesake.IsVoter ? $"{listing} stays a member."
                : $"Added {listing}. Start it with an empty data folder, and with itself in Cluster.Members.");
        }

        if (namesake is null && config.Members.Any(leaving => leaving.Listing == listing))
            return null;

        string? problem = config.Members.FirstOrDefault(it => it.Address == listing.Address && (!it.IsLeaving || IsUp(it))) is { } holder
            ? $"that address is the member '{holder.Name}'"
            : namesake is not null && IsUp(namesake) ? $"the member {namesake.Listing} is running. Choose another name, or stop it first"

            // One slot stays free, so that a wiped voter can rejoin under a new id.
            : config.Members.Length >= Limits.MaxMembers - 1 ? $"a cluster has at most {Limits.MaxMembers - 1} members"
            : null;
        return problem is null ? null : AdminReply.Refuse($"Not added: {problem}.");
    }

    private AdminReply? ReportRemoval(ClusterConfig config, string name, bool isUnderWay)
    {
        if (config.Members.All(member => member.Name != name))
        {
            return isUnderWay ? new AdminReply($"Removed '{name}'.") : AdminReply.Refuse(
                $"Not removed: there is no member '{Names.Show(name)}'. "
                + $"There are {string.Join(", ", config.Members.Select(it => it.Name))}.");
        }

        bool isAboutToGo = local.Self is { IsVoter: false }
            || peers.Up.Any(peer => peer is { Member.IsVoter: false, Pong.IsCurrent: true });
        return isAboutToGo ? null : new AdminReply(
            $"'{name}' will be removed when another member has caught up and can take its vote. "
            + "If there is none, run 'haraka member add'.");
    }

    private bool IsUp(Member member) => member == local.Self || peers.FindUp(member.Id) is not null;
}
