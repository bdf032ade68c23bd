using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>A session that another broker dialed. Anyone gets node info and pongs; only a member gets records and a say in Raft.</summary>
internal sealed class PeerSession(
    Session session, Listener listener, PeerSessions sessions, LocalNode local, Peers peers, RaftHost raft, PongSource pongs,
    RecordFeed records, CheckpointSource checkpoints) : ISessionHandler
{
    private readonly PackBuffer _buffer = new();
    private CheckpointFeed? _checkpoint;
    private CheckpointRequest? _requested;
    private NodeInfo? _infoSent;
    private Ping? _unanswered;
    private Interest _interest;
    private (long Changes, long Progress) _told;
    private bool _isClosed;

    public NodeInfo? Caller { get; private set; }

    public Instant LastHeard => session.LastHeard;

    public bool PinsCheckpoint => _checkpoint is not null;

    public void Wake() => listener.Wake(session);

    public void Close() => listener.Close(session);

    public void Receive(Instant now)
    {
        ReadUrgent();
        if (_isClosed || Caller is null)
            return;

        bool isMember = peers.IsVerifiedMember(Caller);

        // A leader that both followers turn away steps down.
        ReadCalls(now, isMember || peers.WasVerifiedMember(Caller, now));
        for (LaneReceiver lane = session.Receiver(Lane.Bulk); isMember && lane.TryPeek(out ReadOnlySpan<byte> frame); lane.Consume())
            sessions.HandleFrame(frame);
        if (isMember && _requested is not null && _checkpoint is null)
            _checkpoint = checkpoints.TryOpen(_requested, Caller.Id, Wake);
    }

    public void Send(Instant now)
    {
        if (Caller is null)
            return;
        if (_infoSent is null)
            Send(Lane.Urgent, _infoSent = local.NodeInfo);

        // Before new node info, so that a follower has the commit before a new configuration makes it ignore this master.
        SendPong(now);
        if (!ReferenceEquals(_infoSent, local.NodeInfo))
            Send(Lane.Urgent, _infoSent = local.NodeInfo);
        if (peers.IsVerifiedMember(Caller))
            Feed(session.Sender(Lane.Bulk));
    }

    public void HandleClosed()
    {
        _isClosed = true;
        _checkpoint?.Dispose();
        sessions.Remove(this);
    }

    private void ReadUrgent()
    {
        for (LaneReceiver lane = session.Receiver(Lane.Urgent); !_isClosed && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            switch (PeerMessage.Read(_buffer, bytes))
            {
                case NodeInfo info:
                    Caller = info;
                    sessions.HandleCaller(this, info);
                    break;
                case Ping ping:
                    _unanswered = ping;
                    _interest = ping.Interest;
                    records.Follow(ping);
                    break;
                case CheckpointRequest request:
                    _requested = request;
                    break;
            }
        }
    }

    // Keep one unsolicited pong in flight, and coalesce later changes.
    private void SendPong(Instant now)
    {
        LaneSender lane = session.Sender(Lane.Urgent);
        Ping? ping = _unanswered;
        _unanswered = null;
        (long, long) news = pongs.NewsFor(_interest);
        bool answersPing = ping is not null && lane.HasRoom;
        bool tellsNews = news != _told && lane.IsDrained;
        if (!answersPing && !tellsNews)
            return;

        _told = news;
        Send(Lane.Urgent, pongs.Make(now, Caller!.Id) with
        {
            Times = ping is null ? null : new PtpTimes(ping.SentAt, now.Microseconds, now.Microseconds),
            YourInstance = peers.InstanceInPlaceOf(Caller),
        });
    }

    private void ReadCalls(Instant now, bool isMember)
    {
        LaneReceiver lane = session.Receiver(Lane.Control);
        lane.TakesLarge = isMember;
        for (; session.Sender(Lane.Control).HasRoom && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (PeerMessage.Read(_buffer, bytes) is not RaftCall call)
                continue;

            raft.HandleCall(now, isMember ? Caller!.Id : 0, call, answer =>
            {
                Send(Lane.Control, answer with { Id = call.Id });
                Wake();
            });
        }
    }

    private void Feed(LaneSender lane)
    {
        session.PostponesRenewal = _requested is not null;
        if (_requested is not null)
            records.Stop();

        // A reset makes the caller give this checkpoint up, and look for another member's.
        if (!records.TryFill(lane) || (_requested is not null && checkpoints.IsDamaged))
            listener.Reset(session);
        else if (!records.IsBusy)
            _checkpoint?.Fill(lane);
    }

    private void Send(Lane lane, PeerMessage message) => session.Sender(lane).Write(message.Write(_buffer));
}
