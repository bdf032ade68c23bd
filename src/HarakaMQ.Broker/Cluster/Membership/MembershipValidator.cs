using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>
/// Stops a broker that does not belong in the cluster that it finds, and logs what a joining broker is waiting for. Only the odd one out
/// stops, so that a mistake on one machine cannot take the others down.
/// </summary>
internal sealed class MembershipValidator(Journal journal, LocalNode local, Peers peers, BrokerOptions options, ILogger logger)
{
    public static readonly TimeSpan CheckInterval = TimeSpan.FromMilliseconds(250);

    // How long a problem must last: enough for the others to notice a restart, and for a removed master to pass its last commit on. It is
    // counted in checks and not in time, because a broker that was paused has heard nothing new.
    private readonly int _graceChecks = (int)Math.Ceiling(1.5 * options.Cluster!.IsolatedAfter / CheckInterval);
    private (string? Text, int Checks) _objection;
    private (string? Text, int Checks) _notice;
    private bool _hasServed = options.IsResumed;

    private NodeInfo Mine => local.NodeInfo;

    private int NeededVersion => Mine.HasSeed ? Mine.MaxVersion : journal.Version.Number;

    /// <exception cref="BrokerException">An objection has lasted.</exception>
    public void Check(Instant now, bool isCurrent)
    {
        _hasServed |= isCurrent;
        BrokerException? objection = FindFolderObjection()
            ?? (FindSettingsObjection(now) is { } text ? new BrokerSettingsException(text) : null);
        if (HasLasted(ref _objection, objection?.Message))
            throw objection!;
        if (HasLasted(ref _notice, objection is null ? FindNotice() : null))
            logger.LogClusterTrouble(_notice.Text!);
    }

    private static string Show(IEnumerable<Listing> listings) => string.Join(", ", listings);

    private bool HasLasted(ref (string? Text, int Checks) seen, string? text)
    {
        seen = (text, text == seen.Text ? Math.Min(seen.Checks, _graceChecks) + 1 : 0);
        return text is not null && seen.Checks == _graceChecks;
    }

    private BrokerException? FindFolderObjection()
    {
        if (local.ClusterConfig is not { } config)
            return Mine.HasSeed ? FindRivalData() : null;

        if (local.Self is null)
        {
            return new BrokerException(
                $"The member '{Mine.Name}' was removed from its cluster, or replaced. To bring it back, empty '{options.Directory}' "
                + "and run 'haraka member add'.")
            {
                IsPlanned = _hasServed,
            };
        }

        Peer[] strangers = [.. peers.All.Where(IsStranger)];
        bool allVotersAreStrangers = config.Members.All(
            member => !member.IsVoter || member.Id == Mine.Id || strangers.Any(peer => peer.Address == member.Address));
        return !allVotersAreStrangers ? null : new BrokerException(
            $"The data folder '{options.Directory}' belongs to another cluster than the brokers at "
            + $"{string.Join(" and ", strangers.Select(peer => peer.Address))}. "
            + "Set DataDirectory to this member's own, or to an empty one.");
    }

    private BrokerException? FindRivalData() =>
        peers.All.Find(peer => peer is { IsUp: true, NodeInfo: { HasSeed: true } or { ClusterConfig: not null } })?.NodeInfo
            is not { } rival ? null
        : new BrokerException(
            $"The data folder '{options.Directory}' holds a standalone broker's data, and '{rival.Name}' has "
            + $"{(rival.HasSeed ? "such data too" : "a cluster's")}. A cluster grows from one folder, and the others must be empty. "
            + "Nothing was changed. "
            + (rival.HasSeed ? "Set another DataDirectory here or there." : "To join, start with an empty folder."));

    private string? FindSettingsObjection(Instant now)
    {
        if (peers.All.Exists(peer => SeesAnotherInMyPlace(now, peer)))
            return $"Another running broker is the member '{Mine.Name}' already. Give each broker its own Name and its own data folder.";

        ClusterConfig? config = local.ClusterConfig is null
            ? peers.All.Select(peer => peer.NodeInfo?.ClusterConfig).OfType<ClusterConfig>().MaxBy(offered => offered.Cut.Index)
            : peers.Up.Count > 0 ? local.ClusterConfig : null;
        if (config is not null)
        {
            Listing[] unknown = [.. Mine.Listed.Where(listed => listed.Name == Mine.Name && local.ClusterConfig is null
                ? config.FindStaying(listed.Name)?.Listing != listed
                : !config.Knows(listed))];
            return unknown is not [var first, ..] ? null
                : $"The member lists disagree: Cluster.Members has {Show(unknown)}, and the running cluster has only "
                    + $"{Show(config.Staying.Select(member => member.Listing))}. Correct the list"
                    + (config.FindStaying(first.Name) is null ? $", or first run 'haraka member add {first.Name} {first.Address}'." : ".");
        }

        NodeInfo[] infos = [.. peers.All.Select(peer => peer.NodeInfo).OfType<NodeInfo>()];
        return local.ClusterConfig is null && infos is [var other, ..] && !infos.Any(Mine.AgreesWith) ? DescribeDisagreement(other) : null;
    }

    private string? FindNotice()
    {
        if (peers.All.Find(peer => peer.Dialer.RejectReason == RejectReason.OtherVersion) is { } foreigner)
            return $"The broker at {foreigner.Address} speaks another version of the protocol. Upgrade whichever of the two is older.";
        if (peers.All.Find(peer => peer.Dialer.RejectReason != RejectReason.None) is { } refuser)
            return $"The broker at {refuser.Address} does not share a secret with this one. Give all members the same SecretFile.";
        if (peers.All.Find(peer => peer.IsUp && peer.NodeInfo!.MaxVersion < NeededVersion) is { } outdated)
        {
            return $"The broker at {outdated.Address} is not admitted: it supports format version {outdated.NodeInfo!.MaxVersion}, "
                + $"and the cluster has {NeededVersion}. Upgrade it.";
        }

        if (peers.Up.Find(peer => peer.Pong is { MasterTerm: > 0, YourInstance: 0 }) is not null)
            return $"The master cannot reach this broker at {local.Self?.Address}. Check Listen and firewalls.";
        if (local.ClusterConfig is not null)
        {
            return peers.All.FirstOrDefault(IsStranger) is { } stranger
                ? $"The broker at {stranger.Address} belongs to another cluster, and is ignored."
                : null;
        }

        if (peers.All.Any(peer => peer.NodeInfo?.ClusterConfig is not null))
            return "Waiting to be admitted. That takes a master, which must reach this broker at the address in the member list.";
        if (peers.All.FirstOrDefault(peer => peer.NodeInfo?.AgreesWith(Mine) == false) is { NodeInfo: { } other })
            return DescribeDisagreement(other);
        if (!Mine.MayFound && !Mine.HasSeed)
            return $"Waiting for the cluster whose data is in '{MemberFile.DamagedPathIn(options.Directory)}'. No new one is founded.";
        IEnumerable<Listing> missing = Mine.Listed.Where(
            listed => listed.Name != Mine.Name && !(peers.At(listed.Address) is { IsUp: true } peer && peer.NodeInfo!.Name == listed.Name));
        return missing.Any() ? $"Waiting for {Show(missing)}. A new cluster starts when all of its members answer." : null;
    }

    // Just after a restart, a pong names this broker's previous instance. If traffic then fails in one direction, that pong stays the
    // latest while probes keep the peer up, so only a recent pong counts.
    private bool SeesAnotherInMyPlace(Instant now, Peer peer) =>
        peer is { IsUp: true, Pong.YourInstance: not 0 and var seen } && seen != Mine.Instance
        && now < peer.PongAt + options.Cluster!.DownAfter;

    private bool IsStranger(Peer peer) =>
        peer is { IsUp: true, NodeInfo.ClusterConfig: { } theirs } && theirs.ClusterId != local.ClusterConfig?.ClusterId;

    private string DescribeDisagreement(NodeInfo other) =>
        $"The member lists disagree: this broker has {Show(Mine.Listed)}, and '{other.Name}' has {Show(other.Listed)}. "
        + "Give all of them the same Cluster.Members.";
}
