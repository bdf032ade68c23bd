using HarakaMQ.Client.Events;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Bundling;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>One run of a client, without its sockets, threads and clock. It holds a session only while there is something to say.</summary>
internal sealed class ClientCore : IEndpoint
{
    private const int LeaseSecondsWithoutKeepAlive = 60;

    private readonly PackBuffer _buffer = new();
    private readonly Dictionary<long, Inbox> _inboxes = [];
    private readonly bool _durable;
    private readonly TimeSpan _keepAlive;
    private readonly long[] _refusalsReported = new long[2];
    private readonly ulong[] _refusalRuns = new ulong[2];
    private long _lastConsumer;
    private long _attempt;
    private long _refusalsSeen;
    private long _savedAtLastAdvance;
    private bool _announcedEarlierAcks;
    private bool? _wasReachable;
    private Standing _standing;

    /// <param name="outbox">The outbox, whose run this is.</param>
    /// <param name="random">For session ids.</param>
    /// <param name="durable">Whether subscriptions outlive the run.</param>
    /// <param name="keepAlive">How often to ping while subscribed, or zero for never.</param>
    public ClientCore(Outbox outbox, RandomSource random, bool durable, TimeSpan keepAlive)
    {
        (Outbox, _durable, _keepAlive) = (outbox, durable, keepAlive);
        Dialer = new Dialer(random, nudgeToken: outbox.Run);
        Commands = new CommandWriter(outbox);
    }

    public Outbox Outbox { get; }

    public Dialer Dialer { get; }

    public CommandWriter Commands { get; }

    /// <summary>What the app should hear of. The shell empties it.</summary>
    public Queue<ClientEvent> Events { get; } = new();

    /// <summary>The inboxes that got messages. The shell empties it.</summary>
    public HashSet<Inbox> Filled { get; } = [];

    /// <summary>Whether a call saved something that <see cref="Advance"/> should see now.</summary>
    public bool NeedsAdvance =>
        Commands.NeedsSend || Dialer.IsReachable == false || (Outbox.SyncDeadline == Instant.Never && !Outbox.IsSyncing);

    public Instant NextDeadline => _standing.Verdict == Verdict.Superseded ? Outbox.SyncDeadline : Instant.Min(
        Instant.Min(Dialer.NextDeadline, Commands.NextDeadline),
        Instant.Min(Outbox.SyncDeadline, Dialer.IsCalling ? Instant.Never : KeepAliveDeadline));

    private Instant KeepAliveDeadline => _inboxes.Count > 0 && _keepAlive > TimeSpan.Zero ? Dialer.LastHeard + _keepAlive : Instant.Never;

    /// <exception cref="ArgumentException">The filter is bad.</exception>
    /// <exception cref="InvalidOperationException">The subscription is being read already, or there are too many.</exception>
    public Inbox Subscribe(string filter)
    {
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not subscribed: {problem}");
        if (_durable && _inboxes.Values.Any(other => other.Filter == filter))
            throw new InvalidOperationException($"Not subscribed: this connection already reads '{filter}'. Dispose that subscription first.");
        if (_inboxes.Count >= Limits.MaxSubscriptionsPerClient)
            throw new InvalidOperationException($"Not subscribed: a client may have {Limits.MaxSubscriptionsPerClient} subscriptions. Use wildcards.");

        Commands.CheckControlRoom();
        var inbox = new Inbox(++_lastConsumer, filter);
        Commands.Subscribe(inbox, _durable);
        return _inboxes[inbox.Consumer] = inbox;
    }

    /// <summary>Stops deliveries. What was not acknowledged goes back to the queue.</summary>
    public void Cancel(Inbox inbox)
    {
        if (_inboxes.Remove(inbox.Consumer))
            Commands.Cancel(inbox);
    }

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) => Dialer.HandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        if (_standing.Verdict == Verdict.Superseded)
            return;

        Dialer.HandleTimeout(now);
        if (Dialer.Session is { } current)
            Read(current);
        ReportReachability();
        if (_standing.Verdict == Verdict.Superseded)
        {
            Dialer.Close();
            return;
        }

        bool checksIn = now >= KeepAliveDeadline || (Dialer.WasNudged && _inboxes.Count > 0);
        if (Dialer.TryOpen(now, wanted: checksIn || !Outbox.IsEmpty))
            BeginSession(Dialer.Session!);
        Commands.Send(now, Dialer.Session);
        if (Dialer.Session is { } session)
            Tend(session, checksIn);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        Dialer.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => Outbox.PollSync(now);

    private void BeginSession(Session session)
    {
        _attempt++;
        _refusalsSeen = 0;
        Outbox.Control.Rewind();
        Outbox.Publishes.Rewind();
        SayHello(session);
    }

    private void SayHello(Session session)
    {
        _announcedEarlierAcks = Outbox.Control.Confirmed < Outbox.Control.Inherited;
        int lease = _keepAlive > TimeSpan.Zero ? (int)(3 * _keepAlive.TotalSeconds) : LeaseSecondsWithoutKeepAlive;
        var hello = new Hello(Outbox.ClientId, Outbox.Run, Outbox.WelcomedRun, _attempt, lease, _announcedEarlierAcks);
        session.Sender(Lane.Urgent).Write(hello.Write(_buffer));
    }

    private void Tend(Session session, bool checksIn)
    {
        if (_announcedEarlierAcks && Outbox.Control.Confirmed >= Outbox.Control.Inherited)
            SayHello(session);

        session.AwaitsNote = session.PeerNote.IsEmpty
            || Outbox.Control.Confirmed < Outbox.Control.Sent
            || Outbox.Publishes.Confirmed < Outbox.Publishes.Sent;
        if (checksIn && !session.IsWaiting)
            session.Ping();

        long saved = Outbox.Publishes.Saved + Outbox.Control.Saved;
        if (saved != _savedAtLastAdvance || Dialer.WasNudged)
            session.Hurry();
        _savedAtLastAdvance = saved;
    }

    private void Read(Session session)
    {
        for (LaneReceiver lane = session.Receiver(Lane.Urgent); lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (SessionMessage.Read(_buffer, bytes) is Refusal { Stream: StreamKind.Control or StreamKind.Publishes } refusal)
                HandleRefusal(refusal);
        }

        // A confirm must never pass a refusal that has not been seen.
        if (Standing.Read(_buffer, session.PeerNote) is { Verdict: not Verdict.None } standing && standing.Refusals <= _refusalsSeen)
            HandleStanding(standing);

        for (LaneReceiver lane = session.Receiver(Lane.Bulk); lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (DeliveryHeader.TryRead(_buffer, bytes, out DeliveryHeader header, out ReadOnlySpan<byte> bundle)
                && _inboxes.TryGetValue(header.Consumer, out Inbox? inbox)
                && BundleReader.CountCommands(bundle) is > 0 and var count
                && inbox.Add(header, bundle, count))
            {
                Filled.Add(inbox);
            }
        }
    }

    private void HandleRefusal(Refusal refusal)
    {
        _refusalsSeen++;
        int stream = (int)refusal.Stream;
        if (refusal.Run == _refusalRuns[stream] && refusal.Last <= _refusalsReported[stream])
            return;

        (_refusalRuns[stream], _refusalsReported[stream]) = (refusal.Run, refusal.Last);
        Warn(WarningKind.CommandRefused, Explanations.Of(refusal));
    }

    private void HandleStanding(Standing standing)
    {
        Standing before = _standing;
        _standing = standing.Verdict is Verdict.Superseded or Verdict.TooManyClients ? before with { Verdict = standing.Verdict } : standing;
        ReportReachability();
        if (standing.Verdict != before.Verdict)
            ReportVerdict(before.Verdict, standing.Verdict);
        if (standing.Verdict is Verdict.Superseded or Verdict.TooManyClients)
            return;

        Outbox.RecordWelcome();
        Outbox.Control.Confirm(new RunCount(standing.ControlRun, standing.ControlConfirmed));
        Outbox.Publishes.Confirm(new RunCount(standing.PublishRun, standing.PublishConfirmed));

        bool wasReset = standing.ResetAt != 0 && standing.ResetAt != before.ResetAt;
        bool lapsed = standing.LapsedAt != 0 && standing.LapsedAt != before.LapsedAt;
        if (wasReset)
            Warn(WarningKind.StateReset, Explanations.StateReset);
        else if (lapsed && !_durable && _inboxes.Count > 0)
            Warn(WarningKind.SubscriptionsLapsed, Explanations.SubscriptionsLapsed);
        if (wasReset || lapsed)
            RestoreConsumers(wasReset);
    }

    private void RestoreConsumers(bool wasReset)
    {
        foreach (Inbox inbox in _inboxes.Values)
        {
            if (wasReset)
                inbox.ForgetOffsets();
            Commands.Subscribe(inbox, _durable);
        }
    }

    private void ReportVerdict(Verdict before, Verdict now)
    {
        if (now == Verdict.Superseded)
            Events.Enqueue(new ClientEvent(ClientEventKind.Superseded, Explanations.Superseded(Outbox.ClientId)));
        else if (now != Verdict.Welcome)
            Events.Enqueue(new ClientEvent(ClientEventKind.Blocked, Explanations.Of(now)));
        else if (before != Verdict.None)
            Events.Enqueue(new ClientEvent(ClientEventKind.Unblocked));
    }

    private void ReportReachability()
    {
        if (Dialer.IsReachable is { } reachable && reachable != _wasReachable)
            Events.Enqueue(new ClientEvent(reachable ? ClientEventKind.Online : ClientEventKind.Offline));
        _wasReachable = Dialer.IsReachable;
    }

    private void Warn(WarningKind kind, string text) => Events.Enqueue(new ClientEvent(ClientEventKind.Warning, text, kind));
}
