using HarakaMQ.Broker.Cluster.Clock;
using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>A session that another broker dialed. Anyone gets cards and pongs; only a member gets records and a say in Raft.</summary>
internal sealed class PeerLink(ClusterNode node, Session session, Listener listener) : ISessionHandler
{
    private readonly PackBuffer _buffer = new();
    private readonly RecordFeed _records = node.CreateFeed();
    private CheckpointFeed? _checkpoint;
    private CheckpointRequest? _requested;
    private NodeInfo? _cardSent;
    private Interest _interest;
    private (long Changes, long Progress) _told;
    private bool _isClosed;

    public NodeInfo? Caller { get; private set; }

    public Instant LastHeard => session.LastHeard;

    public bool HoldsCheckpoint => _checkpoint is not null;

    public void Wake() => listener.Wake(session);

    public void Close() => listener.Close(session);

    public void Receive(Instant now)
    {
    }

    public void Send(Instant now)
    {
        Ping? ping = ReadUrgent();
        if (_isClosed || Caller is null)
            return;

        if (_cardSent is null)
            Send(Lane.Urgent, _cardSent = node.NodeInfo);

        // Before a new card, so that a follower has the commit before the roster makes it stop listening to this master.
        TellNews(now, ping);
        if (!ReferenceEquals(_cardSent, node.NodeInfo))
            Send(Lane.Urgent, _cardSent = node.NodeInfo);

        bool isMember = node.Peers.Vouches(Caller);
        ReadCalls(now, isMember);
        if (isMember)
            Feed(session.Sender(Lane.Bulk));
    }

    public void HandleClosed()
    {
        _isClosed = true;
        _checkpoint?.Dispose();
        node.Forget(this);
    }

    private Ping? ReadUrgent()
    {
        Ping? latest = null;
        for (LaneReceiver lane = session.Receiver(Lane.Urgent); !_isClosed && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            switch (PeerMessage.Read(_buffer, bytes))
            {
                case NodeInfo card:
                    Caller = card;
                    node.HandleCaller(this, card);
                    break;
                case Ping ping:
                    (latest, _interest) = (ping, ping.Interest);
                    _records.Follow(ping);
                    break;
                case CheckpointRequest request:
                    _requested = request;
                    break;
            }
        }

        return latest;
    }

    // While a pong is on its way, news gathers for the next.
    private void TellNews(Instant now, Ping? ping)
    {
        LaneSender lane = session.Sender(Lane.Urgent);
        (long, long) news = (node.Changes, node.ProgressOf(_interest));
        if (ping is null ? news == _told || !lane.IsDrained : !lane.HasRoom)
            return;

        _told = news;
        Send(Lane.Urgent, node.MakePong(now) with
        {
            Times = ping is null ? null : new PtpTimes(ping.SentAt, now.Microseconds, now.Microseconds),
            YourInstance = node.Peers.InstanceInPlaceOf(Caller!),
        });
    }

    private void ReadCalls(Instant now, bool isMember)
    {
        LaneReceiver lane = session.Receiver(Lane.Control);
        for (lane.TakesLarge = isMember; session.Sender(Lane.Control).HasRoom && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (PeerMessage.Read(_buffer, bytes) is not RaftCall call)
                continue;

            node.Raft.HandleCall(now, isMember ? Caller!.Id : 0, call, answer =>
            {
                Send(Lane.Control, answer with { Id = call.Id });
                Wake();
            });
        }
    }

    private void Feed(LaneSender lane)
    {
        if (_requested is not null)
            (_checkpoint, _requested) = (_checkpoint ?? node.CreateFeed(_requested, Caller!.Id), null);
        session.PostponesRenewal = _checkpoint is not null;
        if (_checkpoint is not null)
            _records.Stop();
        if (!_records.TryFill(lane))
            listener.Reset(session);
        else if (!_records.IsBusy)
            FeedCheckpoint(lane);
    }

    // This broker goes on: with the caller catching up, setting its own data aside too would leave no majority.
    private void FeedCheckpoint(LaneSender lane)
    {
        try
        {
            _checkpoint?.Fill(lane);
        }
        catch (StorageDamagedException damage)
        {
            node.StopOfferingCheckpoints(damage.Finding);
            listener.Reset(session);
        }
    }

    private void Send(Lane lane, PeerMessage message) => session.Sender(lane).Write(message.Write(_buffer));
}
