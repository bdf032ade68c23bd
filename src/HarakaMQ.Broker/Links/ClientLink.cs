using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Bundling;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>One session at the broker: appends what the client sends to the log, and tells it what the state says.</summary>
internal sealed class ClientLink(Switchboard board, Session session) : ISessionHandler
{
    private const int MaxGreetingBytes = 1024;
    private const int MinLeaseSeconds = 3;
    private const int MaxLeaseSeconds = 7 * 24 * 3600;

    // For each stream: the run of its last bundle here, and the number through which its outcomes are sent or seen.
    private readonly RunCount[] _streams = new RunCount[2];
    private DeliveryFeed? _feed;
    private Hello? _hello;
    private bool _admitted;
    private bool _closed;
    private bool _waitsForRoom;
    private bool _hasNews;
    private long _lastAppended;
    private long _helloAppended;
    private long _outcomesSent;
    private Verdict _disk = Verdict.Welcome;

    public Session Session => session;

    private Journal Journal => board.Journal;

    private bool AwaitsCommit => _lastAppended >= Journal.Applied;

    public void Serve(Instant now)
    {
        ReadGreetings();
        if (_hello is not { } hello || _closed)
            return;

        ClientRecord? client = Journal.State.FindClient(hello.ClientId);
        if (client?.SupersededRuns.Contains(hello.Run) == true)
        {
            session.HoldsAck = false;
            session.SetNote(new Standing(Verdict.Superseded).Write(board.Buffer));
            return;
        }

        if (!_admitted && !TryAdmit(hello, client))
            return;

        RecordArrival(now, hello, client);
        Receive(now, hello, client, StreamKind.Control);
        Receive(now, hello, client, StreamKind.Publishes);
        session.HoldsAck = AwaitsCommit;
        if (client?.Run != hello.Run || _closed)
            return;

        // With a commit on its way and nothing new to say, one answer will do for both.
        if (_hasNews || !AwaitsCommit)
            TellStanding(client);
        if (client.PresentRun == hello.Run && (session.IsProven || (client.Consumers.Count > 0 && RequireProof())))
            _feed ??= new DeliveryFeed(board, client);
        if (_feed?.TryFill(session.Sender(Lane.Bulk)) == false)
            board.Listener.Close(session);
        if (session.Clock != 0 || _feed is { SentExpiring: true })
            session.Clock = Journal.StampAt(now);
    }

    public void HandleCommitted()
    {
        _hasNews = true;
        board.Listener.Wake(session);
    }

    public void HandleAssigned(Assignment assignment)
    {
        _feed?.Add(assignment);
        if (_feed is { IsStale: true })
            board.Listener.Close(session);
        board.Listener.Wake(session);
    }

    public void HandleRoom()
    {
        _waitsForRoom = false;
        board.Listener.Wake(session);
    }

    public void HandleClosed()
    {
        _closed = true;
        board.LargeMessages.Release(this);
        if (_admitted)
            board.Remove(_hello!.ClientId);
    }

    private void ReadGreetings()
    {
        LaneReceiver lane = session.Receiver(Lane.Urgent);
        while (!_closed && lane.TryPeek(out ReadOnlySpan<byte> bytes))
        {
            switch (bytes.Length > MaxGreetingBytes ? null : SessionMessage.Read(board.Buffer, bytes))
            {
                case Hello hello when IsValid(hello):
                    _hello = hello;
                    break;
                case StatusRequest:
                    if (!RequireProof() || !session.Sender(Lane.Urgent).HasRoom)
                        return;
                    session.Sender(Lane.Urgent).Write(new StatusReply(board.Status()).Write(new PackBuffer()));
                    break;
                default:
                    CloseAsMalformed();
                    break;
            }

            lane.Consume();
        }
    }

    private bool IsValid(Hello hello) =>
        hello.Run != 0 && Names.CheckClientId(hello.ClientId) is null
        && (_hello is null || (hello.ClientId == _hello.ClientId && hello.Run == _hello.Run));

    private bool TryAdmit(Hello hello, ClientRecord? client)
    {
        Hello? current = board.Find(hello.ClientId)?._hello;
        if (current?.Run == hello.Run && current.Attempt >= hello.Attempt)
        {
            board.Listener.Close(session);
            return false;
        }

        // Only the latest run or its successor may act on its first packet. Any other could be a replay or a forgery.
        ulong? latest = current?.Run ?? client?.Run;
        if (latest != hello.Run && latest != hello.Predecessor && !RequireProof())
            return false;

        if (client is null && Journal.State.Clients.Count >= board.Options.MaxClients)
        {
            session.SetNote(new Standing(Verdict.TooManyClients).Write(board.Buffer));
            return false;
        }

        board.Admit(this, hello);
        return _admitted = true;
    }

    private bool RequireProof()
    {
        if (!session.IsProven)
            session.Ping();
        return session.IsProven;
    }

    private void RecordArrival(Instant now, Hello hello, ClientRecord? client)
    {
        // The client was silent past its validity, or the broker's folder was wiped or restored from a backup.
        bool wasForgotten = client is null ? hello.Predecessor != 0
            : client.Run != hello.Run ? hello.Predecessor == hello.Run
            : client.ResetAt == 0 && hello.ControlConfirmed > client.Receiver(StreamKind.Control).Applied(hello.Run);
        bool isNews = client?.Run != hello.Run || wasForgotten
            || (client.PresentRun != hello.Run && !hello.HasEarlierAcks)
            || (client.IsPresent && client.Address != session.Peer && session.IsProven);
        if (!isNews || _helloAppended >= Journal.Applied)
            return;

        int lease = Math.Clamp(hello.LeaseSeconds, MinLeaseSeconds, MaxLeaseSeconds);
        var arrival = new Arrival(hello.Run, wasForgotten, hello.HasEarlierAcks, lease, session.Peer);
        _lastAppended = _helloAppended = Journal.Append(
            now, new LogRecord { Kind = RecordKind.Hello, Client = hello.ClientId, Arrival = arrival });
    }

    private void Receive(Instant now, Hello hello, ClientRecord? client, StreamKind stream)
    {
        LaneReceiver lane = session.Receiver(stream == StreamKind.Control ? Lane.Control : Lane.Bulk);
        for (; !_closed && lane.TryPeek(out ReadOnlySpan<byte> message); lane.Consume())
        {
            if (!HasRoom(stream))
                return;

            if (lane.TakesLarge)
                board.LargeMessages.Release(this);
            lane.TakesLarge = false;

            var reader = new WireReader(message);
            BundleHeader header = BundleHeader.Read(ref reader);
            long count = BundleReader.CountCommands(reader.Rest);
            long last = header.First + count - 1;
            if (count == 0 || last - header.Confirmed > BundleHeader.MaxUnconfirmed)
            {
                CloseAsMalformed();
                return;
            }

            // A finished run is forgotten in time, and a replayed opening must not bring it back as new.
            if (header.Run != hello.Run && !RequireProof())
                return;

            if (header.Run != _streams[(int)stream].Run)
                _streams[(int)stream] = new RunCount(header.Run, header.Confirmed);
            if (client is not null && last <= client.Receiver(stream).Applied(header.Run))
                continue;

            _lastAppended = Journal.Append(now, new LogRecord
            {
                Kind = RecordKind.Bundle,
                Client = hello.ClientId,
                Stream = stream,
                Header = header,
                Count = count,
                Bundle = reader.Rest,
            });
        }

        // A message larger than the window is let in only when it can be stored, and only a few at a time.
        if (!_closed && stream == StreamKind.Publishes && lane is { TakesLarge: false, AwaitsLarge: true } && HasRoom(stream)
            && RequireProof())
        {
            lane.TakesLarge = board.LargeMessages.TryAcquire(this);
            lane.TryPeek(out _);
        }
    }

    // A lane that is not read fills up, and that stops the client's sending.
    private bool HasRoom(StreamKind stream)
    {
        if (stream == StreamKind.Publishes)
            _disk = board.Disk.Check();
        if (stream == StreamKind.Control ? Journal.HasRoom || !AwaitsCommit : Journal.HasRoom && _disk == Verdict.Welcome)
            return true;

        if (!_waitsForRoom)
            board.WaitForRoom(this);
        _waitsForRoom = true;
        return false;
    }

    private void TellStanding(ClientRecord client)
    {
        foreach (Outcome outcome in client.Outcomes)
        {
            ref RunCount told = ref _streams[(int)outcome.Stream];
            if (outcome.Run == told.Run && outcome.Last > told.Applied)
            {
                session.Sender(Lane.Urgent).Write(outcome.Write(board.Buffer));
                told = told with { Applied = outcome.Last };
                _outcomesSent++;
            }
        }

        (ulong control, ulong publishes) = (_streams[(int)StreamKind.Control].Run, _streams[(int)StreamKind.Publishes].Run);
        var standing = new Standing(
            _disk, client.ResetAt, client.LapsedAt, _outcomesSent,
            control, client.Receiver(StreamKind.Control).Applied(control),
            publishes, client.Receiver(StreamKind.Publishes).Applied(publishes));
        session.SetNote(standing.Write(board.Buffer));
        _hasNews = false;
    }

    private void CloseAsMalformed()
    {
        board.Listener.Traffic.Dropped++;
        board.Listener.Close(session);
    }
}
