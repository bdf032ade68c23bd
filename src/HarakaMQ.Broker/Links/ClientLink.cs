using HarakaMQ.Broker.Access;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>A client's session at the broker: admits it, logs its hello, and tells it what the state says.</summary>
internal sealed class ClientLink : ISessionHandler
{
    private const int MaxRevokedBytes = 32 * 1024;
    private const int MinLeaseSeconds = 3;
    private const int MaxLeaseSeconds = 7 * 24 * 3600;

    private readonly Switchboard _board;
    private readonly StreamIntake _intake;
    private readonly long _seenAtStart;
    private readonly long _logEndAtStart;
    private DeliveryFeed? _feed;
    private TentativeFeed? _tentative;
    private bool _admitted;
    private bool _hasNews;
    private long _helloAppended;
    private uint _membersTold;

    public ClientLink(Switchboard board, Session session, Hello hello, Instant now)
    {
        (_board, Session, Hello, OpenedAt) = (board, session, hello, now);
        (_seenAtStart, _logEndAtStart, _membersTold) = (Journal.State.Time, Journal.Log.End, hello.Members);
        Name = Scope.ClientName(Key, hello.ClientId);
        Permissions = Key is null ? null : new Permissions(Key, Rights.Read(session.Caller!.Rights));
        _intake = new StreamIntake(board, this);
    }

    public Session Session { get; }

    /// <summary>The client's id, scoped by its key.</summary>
    public string Name { get; }

    /// <summary>Null where everything is allowed.</summary>
    public Permissions? Permissions { get; }

    public Hello Hello { get; private set; }

    public Instant OpenedAt { get; }

    public bool IsClosed { get; private set; }

    /// <summary>Whether it may be asked to move. Each is asked once, and one with a tentative subscription chose this broker.</summary>
    public bool IsMovable { get; private set; } = true;

    public bool AwaitsCommit => Journal.Pending.Has(Name);

    private string? Key => Session.Caller?.Name;

    private Journal Journal => _board.Journal;

    private bool IsClustered => _board.Options.Cluster is not null;

    public void Receive(Instant now)
    {
    }

    public void Send(Instant now)
    {
        if (Key is not null && Journal.State.Revoked.Contains(Key))
        {
            // A client stops when it hears this. One that goes on sending must not fill the lanes.
            Session.SetStatus(new SessionStatus(StatusCode.Revoked).Write(_board.Buffer));
            if (Enum.GetValues<Lane>().Sum(lane => Session.Receiver(lane).End) > MaxRevokedBytes)
                _board.Listener.Close(Session);
            return;
        }

        ReadSessionMessages();
        ClientRecord? client = Journal.State.FindClient(Name);
        if (client?.SupersededRuns.Contains(Hello.Run) == true)
        {
            Session.HoldsAck = false;
            Session.SetStatus(new SessionStatus(StatusCode.Superseded).Write(_board.Buffer));
            return;
        }

        if (client?.Run == Hello.Run
            && (client.Attempt > Hello.Attempt || (client.Attempt == Hello.Attempt && client.Host != Journal.Self)))
        {
            // The client has had a later session, or this one's opening went to another broker too. It heeds a reset only once it
            // has heard the session's id.
            if (Session.RequireConfirmation())
                _board.Listener.Reset(Session);
            return;
        }

        if (IsClosed || (!_admitted && !TryAdmit(client)))
            return;

        RecordArrival(now, client);
        _intake.Receive(now, client);
        if (IsClosed)
            return;

        QuorumState reach = _board.Cluster.QuorumState;
        Session.HoldsAck = AwaitsCommit && reach == QuorumState.Majority;
        TellMembers();
        if (_tentative is not null && Session.RequireConfirmation())
            _tentative.Fill(Session.Sender(Lane.Control));

        // A member's state may be behind. Once it has this session's own hello, it has all that the client was told elsewhere.
        if (client?.Run == Hello.Run && (!IsClustered || client.Attempt == Hello.Attempt))
            ServeState(now, client, reach);
        else if (reach != QuorumState.Majority || Session.HasStatus)
            Session.SetStatus(new SessionStatus(StatusCode.None, reach).Write(_board.Buffer));
    }

    public void HandleNews()
    {
        _hasNews = true;
        _board.Listener.Wake(Session);
    }

    public void HandleAssigned(Assignment assignment)
    {
        _feed?.Add(assignment);
        if (_feed is { IsStale: true })
            _board.Listener.Close(Session);
        _board.Listener.Wake(Session);
    }

    public void HandleRoom()
    {
        _intake.WaitsForRoom = false;
        _board.Listener.Wake(Session);
    }

    public void AskToMove(string address)
    {
        IsMovable = false;
        Session.Sender(Lane.Urgent).Write(new MoveHint(address).Write(_board.Buffer));
        _board.Listener.Wake(Session);
    }

    public void HandleClosed()
    {
        IsClosed = true;
        _board.LargeMessages.Release(this);
        _tentative?.Close();
        _feed?.Close();
        if (_admitted)
            _board.Remove(Name);
    }

    private void ReadSessionMessages()
    {
        for (LaneReceiver lane = Session.Receiver(Lane.Urgent); !IsClosed && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            switch (bytes.Length > Reception.MaxGreetingBytes ? null : SessionMessage.Read(_board.Buffer, bytes))
            {
                case Hello again when (again.ClientId, again.Run, again.Attempt) == (Hello.ClientId, Hello.Run, Hello.Attempt):
                    Hello = again;
                    break;
                case Watch { Filter: { } filter } watch when Permissions?.ToSubscribe(filter) is { } lacking:
                    if (Session.Sender(Lane.Urgent).HasRoom)
                    {
                        Session.Sender(Lane.Urgent).Write(
                            new WatchRefusal(watch.Id, Refusals.Forbidden(Key, lacking).Text).Write(_board.Buffer));
                    }

                    break;
                case Watch watch when (_tentative ??= new TentativeFeed(_board, Session)).TryChange(watch):
                    IsMovable = false;
                    break;
                default:
                    _board.CloseAsMalformed(Session);
                    break;
            }
        }
    }

    private bool TryAdmit(ClientRecord? client)
    {
        Hello? current = _board.Find(Name)?.Hello;
        if (current?.Run == Hello.Run && current.Attempt >= Hello.Attempt)
        {
            _board.Listener.Close(Session);
            return false;
        }

        // Only the latest run or its successor may act on its first packet. Any other could be a replay or a forgery.
        (ulong Run, long Position)? pending = Journal.Pending.LastHello(Name);
        ulong? latest = pending?.Run ?? client?.Run;
        if (latest != Hello.Run && latest != Hello.Predecessor)
        {
            if (!Session.RequireConfirmation())
                return false;

            // A proof shows only that the run lived after its session began. One that got in touch since then may be its successor.
            if (pending?.Position >= _logEndAtStart || (client?.Run == latest && client?.ArrivedAt > _seenAtStart))
            {
                _board.Listener.Reset(Session);
                return false;
            }
        }

        bool isFull = Math.Max(Journal.State.Clients.Count, Journal.Pending.Count) >= _board.Options.MaxClients
            || Journal.State.Quotas.CheckRoom(Key, QuotaKind.Clients) is not null;
        if (client is null && !AwaitsCommit && isFull)
        {
            Session.SetStatus(new SessionStatus(StatusCode.TooManyClients).Write(_board.Buffer));
            return false;
        }

        _board.Admit(this);
        return _admitted = true;
    }

    private void RecordArrival(Instant now, ClientRecord? client)
    {
        if (_helloAppended >= Journal.Applied)
            return;

        int lease = Math.Clamp(Hello.LeaseSeconds, MinLeaseSeconds, MaxLeaseSeconds);

        // Nudges go there unasked, so it must not be an address that was merely claimed.
        PeerAddress address = Session.IsAddressValidated ? Session.Peer : client?.Address ?? default;
        var arrival =
            new ConnectRecord(Hello.Run, Hello.Predecessor, Hello.Attempt, Hello.ControlConfirmed, Hello.HasEarlierAcks, lease, address);
        if (client?.Run != Hello.Run || arrival.ShowsLoss(client)
            || (IsClustered && client.Attempt != Hello.Attempt)
            || (client.PresentRun != Hello.Run && !Hello.HasEarlierAcks)
            || (client.IsPresent && client.Address != address))
        {
            _helloAppended = Journal.Append(now, new LogRecord
            {
                Kind = RecordKind.Hello,
                Client = Name,
                Seen = _seenAtStart,
                ConnectRecord = arrival with { WasKnown = client is not null, Continues = AwaitsCommit },
            });
        }
    }

    private void TellMembers()
    {
        if (_board.Cluster.Members is { } members && members.Tag != _membersTold && Session.Sender(Lane.Urgent).HasRoom)
        {
            Session.Sender(Lane.Urgent).Write(members.Write(_board.Buffer));
            _membersTold = members.Tag;
        }
    }

    private void ServeState(Instant now, ClientRecord client, QuorumState reach)
    {
        // With a commit on its way and nothing new to say, one answer will do for both.
        if (_hasNews || !Session.HoldsAck)
        {
            Session.SetStatus(_intake.TellOutcomes(client, reach).Write(_board.Buffer));
            _hasNews = false;
        }

        if (client.PresentRun == Hello.Run && (Session.IsConfirmed || (client.IsPresent && Session.RequireConfirmation())))
            _feed ??= new DeliveryFeed(_board, client);
        if (_feed?.TryFill(Session.Sender(Lane.Bulk)) == false)
            _board.Listener.Close(Session);
        if (Session.Clock != 0 || _feed is { SentExpiring: true })
            Session.Clock = Journal.Clock.TimeAt(now);
    }
}
