using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Uplink;

/// <summary>
/// Either end of a link, for one session. Each is a new run of the link's client, so once that is open, nothing of an earlier session
/// can still be committed, and the link's mark is final.
/// </summary>
internal sealed class LinkEnd : IClientSession
{
    private const int LeaseSeconds = 60;

    private readonly LinkResources _shared;
    private readonly Action _wake;
    private readonly EngineSession _client;
    private readonly LinkStream _control;
    private readonly LinkStream _publishes;
    private readonly OpenLink _open;
    private (Session Session, LinkSender Sender, LinkReceiver Receiver)? _attached;
    private LinkAck _told = new(0, IsFull: false);
    private Instant _now;
    private bool _isFull;
    private int _clockSteps;

    /// <param name="clientId">The link's id at this broker.</param>
    /// <param name="permissions">Null where everything is allowed.</param>
    /// <param name="open">What this end sends and takes. Its id and secret are made here.</param>
    /// <param name="shared">The engine and the buffers.</param>
    /// <param name="wake">Asks for another turn.</param>
    public LinkEnd(string clientId, Permissions? permissions, OpenLink open, LinkResources shared, Action wake)
    {
        (_shared, _wake) = (shared, wake);
        var request = new ConnectRequest(clientId, Run: shared.Random() | 1, LeaseSeconds) { Protocol = ClientProtocol.Link };
        _client = shared.Engine.Sessions.Open(this, request, permissions);
        _control = new LinkStream(StreamKind.Control, _client, shared.Frames.Commands);
        _publishes = new LinkStream(StreamKind.Publishes, _client, shared.Frames.Commands);
        _open =
            open with { NewId = shared.Random() | 1, Secret = FormattableString.Invariant($"{shared.Random():x16}{shared.Random():x16}") };
        _control.Add(_open);
    }

    /// <summary>Null until this run has opened the link.</summary>
    public ILinkView? Link { get; private set; }

    public bool IsAttached => _attached is not null;

    /// <summary>Whether it is of no more use.</summary>
    public bool HasEnded { get; private set; }

    /// <summary>Why it has ended, if another session would fare no better.</summary>
    public string? Fault { get; private set; }

    /// <summary>Whether the other broker has no room for what it is sent.</summary>
    public bool IsPeerFull { get; private set; }

    /// <summary>How many frames it has read and handed to the engine whole. Null while one is in hand.</summary>
    public long? StoredFrames => _publishes.HasRoom ? _attached?.Receiver.TakenFrames : null;

    public Instant LastHeard => _attached?.Session.LastHeard ?? _now;

    public bool HoldsLease => true;

    public NetworkPath Path => _attached is var (session, _, _) ? new(session.Peer, false, session.RoundTrip, session.Loss) : default;

    /// <summary>Begins to send and to receive. Call once both ends have a <see cref="Link"/>.</summary>
    /// <param name="session">The session with the other broker.</param>
    /// <param name="peer">What that has said.</param>
    /// <param name="site">At a hub, the site's name.</param>
    public void Attach(Session session, LinkHello peer, string? site)
    {
        if (_open.Peer == 0)
            _control.Add(_open with { Peer = peer.Broker });
        _clockSteps = _shared.Engine.View.ClockSteps;
        _attached = (
            session, new LinkSender(session, Link!, peer, _control, _shared, _wake),
            new LinkReceiver(_client, Link!, peer.Broker, site, _publishes, _shared));
    }

    public bool HasRoomForLarge(int bytes) => _publishes.HasRoom && _client.HasRoomForPublish(bytes);

    public void Receive(Instant now)
    {
        _now = now;
        if (HasEnded || !_client.TryConnect(now))
        {
            if (_client.Refusal != StatusCode.None)
                Fail(Explain(_client.Refusal));
            return;
        }

        ReadReport();
        if (_attached is var (session, sender, receiver))
        {
            // The other end's deadlines go by a clock that has since been set.
            if (_clockSteps != _shared.Engine.View.ClockSteps)
                Fail(null);
            ReadAcks(session.Receiver(Lane.Urgent), sender);
            ReadFrames(now, session.Receiver(Lane.Bulk), receiver, isAtMostOnce: false);
            ReadFrames(now, session.Receiver(Lane.Control), receiver, isAtMostOnce: true);
        }

        _control.Submit(now);
    }

    public void Send(Instant now)
    {
        if (HasEnded || _attached is not var (session, sender, receiver))
            return;

        long frames = receiver.CountCommittedFrames();
        if ((frames, _isFull) != (_told.Frames, _told.IsFull) && session.Sender(Lane.Urgent).HasRoom)
            session.Sender(Lane.Urgent).Write((_told = new LinkAck(frames, _isFull)).Write(_shared.Frames.Commands));
        if (_client.Deliveries is { } feed && !sender.TryFill(now, feed))
            Fail(null);
        _control.Submit(now);
    }

    public void Wake() => _wake();

    public bool TryDeliver(long consumer, in AtMostOnceMessage message)
    {
        _wake();
        return !HasEnded && _attached?.Sender.TrySend(_now, message) == true;
    }

    public void End(bool reconnect) => Fail(null);

    public void Close()
    {
        HasEnded = true;
        _client.Close();
        _attached?.Sender.Close();
    }

    private static string? Explain(StatusCode refusal) => refusal switch
    {
        StatusCode.Revoked => "the key is revoked",
        StatusCode.TooManyClients => "the broker, or the key, has too many clients",
        _ => null,
    };

    private void Fail(string? fault)
    {
        if (HasEnded)
            return;

        Fault = fault;
        Close();
        _wake();
    }

    private void ReadReport()
    {
        _shared.Results.Clear();
        if (!_client.TryReport(_shared.Results, out ClientStatus status))
            return;

        (_control.Confirmed, _publishes.Confirmed) = (status.Control.Applied, status.Publishes.Applied);
        _isFull = status.Code != StatusCode.Welcome;
        if (_shared.Results is [{ Reply: var refusal }, ..])
            Fail(refusal == Reply.UnknownCommand ? "its cluster has members that need an upgrade" : refusal.Text.TrimEnd('.'));
        else if (_control.Confirmed > 0)
            Link ??= _shared.Engine.View.State.FindClient(_client.Name)!.Link;
    }

    private void ReadAcks(LaneReceiver lane, LinkSender sender)
    {
        for (; !HasEnded && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            SessionMessage? message = SessionMessage.Read(_shared.Frames.Commands, bytes);
            if (message is not LinkAck ack)
            {
                Fail((message as LinkRefusal)?.Text ?? "a message is malformed");
                return;
            }

            sender.HandleAck(ack.Frames);
            IsPeerFull = ack.IsFull;
        }
    }

    private void ReadFrames(Instant now, LaneReceiver lane, LinkReceiver receiver, bool isAtMostOnce)
    {
        _publishes.Submit(now);
        for (; !HasEnded && (isAtMostOnce || receiver.HasRoom) && lane.TryPeek(out ReadOnlySpan<byte> frame); lane.Consume())
        {
            string? fault = receiver.Take(now, frame, isAtMostOnce);
            _publishes.Submit(now);
            if (fault is not null)
                Fail(fault);
        }
    }
}
