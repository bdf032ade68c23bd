using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>The sessions that other brokers have dialed.</summary>
internal sealed class PeerSessions(
    Journal journal, CutLog cuts, LocalNode local, Peers peers, RaftHost raft, PongSource pongs, ForkGuard forks,
    CheckpointSource checkpoints, IQuorum quorum)
{
    private const int MaxSessions = 4 * Limits.MaxMembers;

    private readonly List<PeerSession> _sessions = [];
    private ((long, long) News, long Copied) _announced;

    public ISessionHandler Accept(Session session, Listener listener)
    {
        if (_sessions.Count == MaxSessions)
            _sessions.MinBy(inbound => (inbound.Caller is not null && peers.IsVerifiedMember(inbound.Caller), inbound.LastHeard))!.Close();

        var records = new RecordFeed(journal, cuts, forks, () => listener.Wake(session));
        _sessions.Add(new PeerSession(session, listener, this, local, peers, raft, pongs, records, checkpoints));
        return _sessions[^1];
    }

    /// <summary>A broker that calls again has given its earlier session up, which must not pin a checkpoint any longer.</summary>
    public void HandleCaller(PeerSession inbound, NodeInfo caller)
    {
        _sessions.Find(other => other != inbound && other.PinsCheckpoint && other.Caller?.Instance == caller.Instance)?.Close();
        peers.HandleCaller(caller);
    }

    public void HandleFrame(ReadOnlySpan<byte> frame) => quorum.Receiver?.Invoke(frame);

    public void Remove(PeerSession inbound) => _sessions.Remove(inbound);

    /// <summary>Wakes the sessions if there is something new to tell or to pass on.</summary>
    public void WakeForNews()
    {
        long copied = cuts.Committed.Index;
        foreach (MemberLog member in journal.Logs.All)
            copied += member.Origin == journal.Self ? 0 : member.Log.End;

        ((long, long), long) latest = (pongs.NewsFor(Interest.Syncs), copied);
        if (latest != _announced)
            _sessions.ForEach(inbound => inbound.Wake());
        _announced = latest;
    }
}
