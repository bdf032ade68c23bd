using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster.Consensus;

/// <summary>
/// The Raft engine's calls to other voters. A call to a voter that is down fails at once, so that no election waits for it.
/// </summary>
internal sealed class RaftCalls(CutLog log, Peers peers, ClusterOptions options)
{
    private readonly PackBuffer _buffer = new();
    private readonly List<Pending> _pending = [];
    private long _lastId;

    public Instant NextDeadline
    {
        get
        {
            Instant deadline = Instant.Never;
            foreach (Pending pending in _pending)
                deadline = Instant.Min(deadline, pending.Deadline);
            return deadline;
        }
    }

    public void Add(ulong to, RaftCall call, TimeSpan timeout, Action<RaftAnswer?> done) =>
        _pending.Add(new Pending(to, call with { Id = ++_lastId }, timeout, done, log.Written));

    /// <summary>Has a call fail in the next turn without being sent. No member has the id zero.</summary>
    public void AddFailed(RaftCall call, Action<RaftAnswer?> done) => Add(to: 0, call, TimeSpan.Zero, done);

    public void ReadAnswers()
    {
        foreach (Peer peer in peers.All)
        {
            LaneReceiver? lane = peer.Session?.Receiver(Lane.Control);
            for (; lane?.TryPeek(out ReadOnlySpan<byte> bytes) == true; lane.Consume())
            {
                if (PeerMessage.Read(_buffer, bytes) is RaftAnswer answer)
                    _pending.Find(pending => pending.Call.Id == answer.Id && pending.SentOn == peer.Session)?.Answer = answer;
            }
        }

        // A candidate counts its own vote, which it must not forget in a power failure. Its sync runs beside the voters'.
        while (_pending.Find(it => it.Answer is not null && (it.Call.Verb != RaftVerb.Vote || log.IsSynced(it.Written))) is { } answered)
            Finish(answered, answered.Answer!.Result == RaftResult.Unavailable ? null : answered.Answer);
    }

    public void Send(Instant now)
    {
        for (int index = 0; index < _pending.Count; index++)
        {
            Pending pending = _pending[index];
            Peer? peer = peers.FindUp(pending.To);
            if (pending.SentOn is null && peer?.Session?.Sender(Lane.Control).HasRoom == true)
            {
                peer.Send(Lane.Control, pending.Call);
                pending.SentOn = peer.Session;
                pending.Deadline = now + pending.Timeout;
            }
            else if (pending.Call.Verb == RaftVerb.Append && peer is null && FindReconnectDeadline(pending.To) is var until && now < until)
            {
                // A session that is being renewed must not cost the leader its place, so the call is sent again on the next.
                pending.SentOn = null;
                pending.Deadline = until;
            }
            else if (now >= pending.Deadline || pending.SentOn != peer?.Session)
            {
                Finish(pending, null);
                index--;
            }
        }
    }

    public void FailAll()
    {
        while (_pending is [var first, ..])
            Finish(first, null);
    }

    private Instant FindReconnectDeadline(ulong member) =>
        peers.All.Find(peer => peer.Member?.Id == member) is { } known ? known.PongAt + options.DownAfter : Instant.LongAgo;

    private void Finish(Pending pending, RaftAnswer? answer)
    {
        _pending.Remove(pending);
        pending.Done(answer);
    }

    private sealed class Pending(ulong to, RaftCall call, TimeSpan timeout, Action<RaftAnswer?> done, long written)
    {
        public ulong To => to;

        public RaftCall Call => call;

        public TimeSpan Timeout => timeout;

        public Action<RaftAnswer?> Done => done;

        public long Written => written;

        public Session? SentOn { get; set; }

        /// <summary>When the call fails. It is due at once until the call is sent.</summary>
        public Instant Deadline { get; set; } = Instant.LongAgo;

        public RaftAnswer? Answer { get; set; }
    }
}
