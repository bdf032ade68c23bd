using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Engine.Log;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>The sessions that other brokers have dialed.</summary>
internal sealed class PeerLinks(
    Journal journal, CutLog cuts, LocalNode local, Peers peers, RaftHost raft, PongSource pongs, ForkGuard forks, CheckpointSource checkpoints)
{
    private const int MaxLinks = 4 * Limits.MaxMembers;

    private readonly List<PeerLink> _links = [];
    private ((long, long) News, long Copied) _announced;

    public ISessionHandler Accept(Session session, Listener listener)
    {
        if (_links.Count == MaxLinks)
            _links.MinBy(link => (link.Caller is not null && peers.Vouches(link.Caller), link.LastHeard))!.Close();

        var records = new RecordFeed(journal, cuts, forks, () => listener.Wake(session));
        _links.Add(new PeerLink(session, listener, this, local, peers, raft, pongs, records, checkpoints));
        return _links[^1];
    }

    /// <summary>A broker that calls again has given its earlier session up, which must not pin a checkpoint any longer.</summary>
    public void HandleCaller(PeerLink link, NodeInfo caller)
    {
        _links.Find(other => other != link && other.PinsCheckpoint && other.Caller?.Instance == caller.Instance)?.Close();
        peers.HandleCaller(caller);
    }

    public void Remove(PeerLink link) => _links.Remove(link);

    /// <summary>Wakes the links if there is something new to tell or to pass on.</summary>
    public void WakeForNews()
    {
        long copied = cuts.Committed.Index;
        foreach (MemberLog member in journal.Logs.All)
            copied += member.Origin == journal.Self ? 0 : member.Log.End;

        ((long, long), long) latest = (pongs.NewsFor(Interest.Syncs), copied);
        if (latest != _announced)
            _links.ForEach(link => link.Wake());
        _announced = latest;
    }
}
