using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>One <see cref="Peer"/> for each address in the configuration, or until there is one, in the settings.</summary>
internal sealed class Peers(LocalNode local, BrokerOptions options, INameService names, RandomSource random)
{
    // While a secret is being changed, the others have this broker's newest or one of its older ones.
    private readonly Credential[] _credentials = [.. options.Keyring?.Secrets.Select(secret => secret.ForBrokers) ?? []];
    private NodeInfo? _followed;

    public List<Peer> All { get; } = [];

    /// <summary>The members of this broker's cluster that answer. Each has node info, a pong and an entry in the configuration.</summary>
    public List<Peer> Up { get; } = [];

    /// <summary>Rises when the configuration changes, or what answers at any of its addresses.</summary>
    public long Changes { get; private set; }

    public Instant NextDeadline
    {
        get
        {
            Instant deadline = Instant.Never;
            foreach (Peer peer in All)
                deadline = Instant.Min(deadline, peer.NextDeadline);
            return deadline;
        }
    }

    public Peer? At(string address) => All.Find(peer => peer.Address == address);

    public Peer? FindUp(ulong member)
    {
        foreach (Peer peer in Up)
        {
            if (peer.Member!.Id == member)
                return peer;
        }

        return null;
    }

    /// <summary>Whether a caller is the very process that answers at its member's address.</summary>
    public bool IsVerifiedMember(NodeInfo caller) => FindUp(caller.Id)?.NodeInfo!.Instance == caller.Instance;

    /// <summary>Whether it was that a moment ago, as while the session to it is being renewed.</summary>
    public bool WasVerifiedMember(NodeInfo caller, Instant now) => All.Exists(peer =>
        peer.Member?.Id == caller.Id && peer.NodeInfo?.Instance == caller.Instance && now < peer.PongAt + options.Cluster!.DownAfter);

    /// <summary>The instance that answers where a caller should be: at its own address as a member, or else at its name's.</summary>
    public ulong InstanceInPlaceOf(NodeInfo caller)
    {
        string? address = local.ClusterConfig is { } config
            ? (config.Find(caller.Id) ?? config.FindStaying(caller.Name))?.Address
            : Array.Find(local.NodeInfo.Listed, listed => listed.Name == caller.Name).Address;
        return address is not null && At(address) is { IsUp: true, NodeInfo: { } info } && info.Name == caller.Name ? info.Instance : 0;
    }

    /// <summary>A broker that has just started need not wait for this one's next probe.</summary>
    public void HandleCaller(NodeInfo caller)
    {
        // A newcomer's settings may list none but former members, so that it can learn of its admission in no other way.
        if (local.ClusterConfig is null)
            local.Consider(caller.ClusterConfig);
        foreach (Listing listed in caller.Listed)
        {
            if (listed.Name == caller.Name && At(listed.Address) is { } peer)
                peer.HandleCall(caller.Instance);
        }
    }

    public bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        if (!PacketHeader.TryPeek(datagram, out PacketHeader header))
            return false;

        foreach (Peer peer in All)
        {
            if (peer.Dialer.Owns(header))
            {
                peer.Dialer.HandleDatagram(now, from, datagram);
                return true;
            }
        }

        return false;
    }

    public void Advance(Instant now)
    {
        MatchConfiguration();
        foreach (Peer peer in All)
        {
            bool wasUp = peer.IsUp;
            NodeInfo? info = peer.NodeInfo;
            peer.Advance(now, local.NodeInfo);
            if (wasUp != peer.IsUp || !ReferenceEquals(info, peer.NodeInfo))
                Changes++;
            local.Consider(peer.NodeInfo?.ClusterConfig);
        }

        Up.Clear();
        foreach (Peer peer in All)
        {
            // A member counts only at its own address, or a broker that answers at two would count twice toward a majority.
            bool isSameCluster = peer.NodeInfo?.ClusterConfig?.ClusterId == local.ClusterConfig?.ClusterId;
            Member? member = isSameCluster ? local.ClusterConfig?.Find(peer.NodeInfo!.Id) : null;
            peer.Member = member?.Address == peer.Address ? member : null;
            if (peer is { IsUp: true, Member: not null })
                Up.Add(peer);
        }
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        foreach (Peer peer in All)
        {
            if (peer.Dialer.PollTransmit(now, destination, out to, out written))
                return true;
        }

        to = default;
        written = 0;
        return false;
    }

    private void MatchConfiguration()
    {
        if (ReferenceEquals(_followed, local.NodeInfo))
            return;

        _followed = local.NodeInfo;
        string own = _followed.Listed.First(listed => listed.Name == _followed.Name).Address;
        IEnumerable<Listing> listings = local.ClusterConfig?.Members.Select(member => member.Listing) ?? _followed.Listed;
        string[] addresses = [.. listings.Select(listing => listing.Address).Distinct().Where(address => address != own)];

        // A fetch may still hold one of these, and ends only with its session.
        foreach (Peer gone in All.FindAll(peer => !addresses.Contains(peer.Address)))
        {
            gone.Reconnect();
            All.Remove(gone);
        }

        foreach (string address in addresses.Where(address => At(address) is null))
            All.Add(new Peer(address, options.Cluster!, names, _credentials, random));
        Changes++;
    }
}
