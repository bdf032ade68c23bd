using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Routing;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>One run of a client, without its sockets, threads and clock. It holds a session only while there is something to say.</summary>
internal sealed class ClientCore : IEndpoint
{
    private const int LeaseSecondsWithoutKeepAlive = 60;

    private readonly PackBuffer _buffer = new();
    private readonly Topology _topology = new();
    private readonly TimeSpan _keepAlive;
    private readonly KnownBrokers _knownBrokers;
    private readonly DynamicRouter _router;

    // For each stream, of this run and of earlier ones: the last outcome that was passed on. A new session may be sent it again.
    private readonly (ulong Run, long Last)[,] _reported = new (ulong, long)[2, 2];
    private (Envelope Envelope, byte[] Body)? _will;
    private bool _askedForExclusiveQueue;
    private bool _isClosing;
    private bool _isWelcomed;
    private long _attempt;
    private long _outcomesSeen;
    private long _savedAtLastAdvance;
    private bool _announcedEarlierAcks;
    private bool? _wasReachable;
    private SessionStatus _standing;
    private QuorumState _reach;

    /// <param name="outbox">The outbox, whose run this is.</param>
    /// <param name="brokers">The addresses that the user gave.</param>
    /// <param name="key">Null to send unencrypted.</param>
    /// <param name="names">Looks them up.</param>
    /// <param name="random">For session ids.</param>
    /// <param name="durable">Whether subscriptions outlive the run.</param>
    /// <param name="keepAlive">How often to ping while subscribed, or zero for never.</param>
    /// <param name="maxMessageBytes">The largest body that a publish takes.</param>
    public ClientCore(
        Outbox outbox, HostAndPort[] brokers, AccessKey? key, INameService names, RandomSource random, bool durable, TimeSpan keepAlive,
        int maxMessageBytes = Limits.MaxMessageBytes)
    {
        (Outbox, KeyName, _keepAlive) = (outbox, key?.Name, keepAlive);
        Dialer = new Dialer(random, names, key is null ? [] : [key.Credential], wakeUpToken: outbox.Run);
        _knownBrokers = new KnownBrokers(brokers, outbox.Brokers.Read());
        _router = new DynamicRouter(Dialer, _knownBrokers, random);
        Commands = new CommandWriter(outbox, maxMessageBytes);
        Consumers = new Consumers(Commands, _topology, durable);
    }

    public Outbox Outbox { get; }

    public string? KeyName { get; }

    public Dialer Dialer { get; }

    public CommandWriter Commands { get; }

    public Consumers Consumers { get; }

    /// <summary>What the app should hear of. The shell empties it.</summary>
    public Queue<ClientEvent> Events { get; } = new();

    /// <summary>Replies, returns and refusals, each once and before its confirm. The shell empties it.</summary>
    public Queue<ResultReport> Results { get; } = new();

    /// <summary>Whether the broker is holding publishes back for want of disk.</summary>
    public bool IsBlocked => _standing.StatusCode is StatusCode.DiskLimit or StatusCode.DiskFull;

    /// <summary>Since when its broker has been cut off from the majority, with no better one found. Otherwise never.</summary>
    public Instant CutOffSince { get; private set; } = Instant.Never;

    /// <summary>Why the broker takes no publishes, or null.</summary>
    public string? BlockedBy { get; private set; }

    /// <summary>Since when the app has had it keep off the network. Otherwise never.</summary>
    public Instant SuspendedSince { get; private set; } = Instant.Never;

    /// <summary>Whether a call saved something that <see cref="Advance"/> should see now.</summary>
    public bool NeedsAdvance =>
        Commands.NeedsSend || Tentative.NeedsAdvance || Dialer.IsReachable == false
        || Outbox.NeedsSpare || Outbox.HasUnwritten || (Outbox.SyncDeadline == Instant.Never && !Outbox.IsSyncing);

    public Instant NextDeadline => IsQuiet ? Outbox.SyncDeadline : Instant.Min(
        Instant.Min(Instant.Min(Dialer.NextDeadline, _router.NextDeadline), Commands.NextDeadline),
        Instant.Min(Outbox.SyncDeadline, Dialer.IsCalling ? Instant.Never : KeepAliveDeadline));

    /// <summary>Whether the broker holds something for this run that would end if it went silent.</summary>
    private bool IsPresent => Consumers.Count > 0 || _topology.HasExclusiveQueue || _will is not null;

    private int LeaseSeconds => _keepAlive > TimeSpan.Zero ? (int)(3 * _keepAlive.TotalSeconds) : LeaseSecondsWithoutKeepAlive;

    private bool HasStopped => _standing.StatusCode is StatusCode.Superseded or StatusCode.Revoked;

    private bool IsQuiet => HasStopped || SuspendedSince != Instant.Never;

    private TentativeSubscriptions Tentative => Consumers.Tentative;

    private Instant KeepAliveDeadline => Instant.Min(
        IsPresent && _keepAlive > TimeSpan.Zero ? Dialer.LastHeard + _keepAlive : Instant.Never,
        Tentative.Count > 0 ? Dialer.LastHeard + TentativeSubscriptions.KeepAlive : Instant.Never);

    /// <summary>An idle client has no reason to move, and one with only tentative subscriptions needs no majority.</summary>
    private QuorumState ReachThatMatters =>
        IsPresent || !Outbox.IsEmpty || (Tentative.Count > 0 && _reach == QuorumState.Leaving) ? _reach : QuorumState.Majority;

    /// <summary>Saves one of the app's own declarations in the control stream, and returns its number.</summary>
    public long Declare(Declaration declaration)
    {
        Commands.CheckControlRoom();
        _askedForExclusiveQueue |= declaration is DeclareQueue { Settings.Exclusive: true };
        return Commands.Declare(declaration);
    }

    /// <summary>Notes a declaration that succeeded or waits for no answer, to repeat it if the broker drops it.</summary>
    public void Record(Declaration declaration) => _topology.Record(declaration);

    /// <summary>Gives up the oldest messages until no more than that is left, or a declaration is next. False if none could go.</summary>
    public bool DropOldest(long keptBytes)
    {
        long count = Outbox.Publishes.DropOldest(keptBytes, static head => Command.KindOf(head) == CommandKind.Publish);
        if (count > 0)
            Warn(WarningKind.OldestDropped, Explanations.Dropped(count));
        return count > 0;
    }

    public void SetWill(Envelope envelope, byte[] body)
    {
        Commands.SetWill(envelope, body);
        _will = (envelope, body);
    }

    /// <summary>Has a client that sends no keep-alives, and may have been taken as away, find out and wait for the answer.</summary>
    public void CheckInIfSilent(Instant now)
    {
        if (IsPresent && Outbox.IsEmpty && now - Dialer.LastHeard > TimeSpan.FromSeconds(LeaseSeconds) / 2)
            Commands.Declare(DeclareExchange.RoundTrip);
    }

    /// <summary>Says that the run ends by choice, if the broker holds anything that depends on that.</summary>
    /// <param name="forGood">Whether this client can never come back, so that the broker may forget it.</param>
    public void Close(bool forGood)
    {
        if (IsPresent || _askedForExclusiveQueue)
            Commands.Declare(new Close(ForGood: false));

        // That one may overtake a noWait declaration of an exclusive queue.
        bool declaresLater = _topology.HasExclusiveQueue && Outbox.Publishes.Confirmed < Commands.LastDeclarationAmongPublishes;
        if (declaresLater || (forGood && Outbox.Control.Saved + Outbox.Publishes.Saved > 0))
            Commands.DeclareAmongPublishes(new Close(forGood));
        (_will, _isClosing, SuspendedSince) = (null, true, Instant.Never);
    }

    public void Suspend(Instant now)
    {
        SuspendedSince = Instant.Min(SuspendedSince, now);
        _router.Rest();
        Dialer.Close();
        Dialer.TryOpen(now, wanted: false);
    }

    /// <summary>Also for an app that was frozen without being told, and may have woken on another network.</summary>
    public void Resume(Instant now)
    {
        SuspendedSince = Instant.Never;
        HandleNetworkChange(now);
    }

    public void HandleNetworkChange(Instant now)
    {
        Dialer.CheckIn();
        Dialer.ResetBackoff(now);
    }

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        _router.HandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        Outbox.WriteQueued();
        if (IsQuiet)
            return;

        Dialer.HandleTimeout(now);
        if (Dialer.Session is { } current)
            Read(current);
        if (_knownBrokers.TakeUnsaved() is { } brokers)
            Outbox.Brokers.Save(brokers);
        ReportReachability();
        if (HasStopped)
        {
            Dialer.Close();
            return;
        }

        _reach = Dialer.Session is null ? QuorumState.Majority : _reach;
        _router.Advance(now, ReachThatMatters);
        ReportBlocking(now);
        long saved = Outbox.Publishes.Saved + Outbox.Control.Saved;
        if (saved != _savedAtLastAdvance)
            Dialer.ResetBackoff(now);
        _savedAtLastAdvance = saved;

        bool checksIn = now >= KeepAliveDeadline || (Dialer.IsWakeUpPending && IsPresent);
        if (Dialer.TryOpen(now, wanted: checksIn || !Outbox.IsEmpty || Tentative.Count > 0))
            BeginSession(Dialer.Session!);
        Tentative.Send(Dialer.Session);
        Commands.Send(now, Dialer.Session, isTentative: _reach == QuorumState.Minority);
        if (Dialer.Session is { } session)
            Tend(session, checksIn);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        _router.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => Outbox.PollDiskJob(now);

    private void BeginSession(Session session)
    {
        _attempt++;
        (_outcomesSeen, _reach, _isWelcomed) = (0, QuorumState.Majority, false);
        Consumers.HandleNewSession();
        Outbox.Control.Rewind();
        Outbox.Publishes.Rewind();
        SayHello(session);
    }

    private void SayHello(Session session)
    {
        _announcedEarlierAcks = Outbox.Control.DrainsEarlierRuns;
        long confirmed = Math.Max(0, Outbox.Control.ConfirmedNumber);
        var hello = new Hello(
            Outbox.ClientId, Outbox.Run, Outbox.WelcomedRun, _attempt, LeaseSeconds, _announcedEarlierAcks, confirmed, _router.MembersTag);
        session.Sender(Lane.Urgent).Write(hello.Write(_buffer));
    }

    private void Tend(Session session, bool checksIn)
    {
        if (_announcedEarlierAcks && !Outbox.Control.DrainsEarlierRuns)
            SayHello(session);

        // A broker that is cut off answers with its reach alone, which is all that a tentative subscription needs.
        session.AwaitsStatus = session.PeerStatus.IsEmpty
            || (IsPresent && !_isWelcomed)
            || Outbox.Control.Confirmed < Outbox.Control.Sent
            || Outbox.Publishes.Confirmed < Outbox.Publishes.Sent;
        if (checksIn && !session.IsWaiting)
            session.Ping();

        if (Dialer.IsWakeUpPending)
            session.ResetBackoff();
    }

    private void Read(Session session)
    {
        for (LaneReceiver lane = session.Receiver(Lane.Urgent); lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            switch (SessionMessage.Read(_buffer, bytes))
            {
                case ResultMessage { Result: { Stream: StreamKind.Control or StreamKind.Publishes } outcome }:
                    HandleResult(outcome);
                    break;
                case MemberList members:
                    _router.HandleMembers(members);
                    break;
                case WatchRefusal refusal when Tentative.HandleRefusal(refusal.Id):
                    Events.Enqueue(
                        new ClientEvent(ClientEventKind.Refused, $"The broker refused a tentative subscription: {refusal.Text}"));
                    break;
                case MoveHint hint:
                    _router.HandleHint(hint);
                    break;
            }
        }

        // A confirm must never pass an outcome that has not been seen.
        SessionStatus standing = SessionStatus.Read(_buffer, session.PeerStatus);
        _reach = standing.QuorumState;
        if (standing.StatusCode != StatusCode.None && standing.Results <= _outcomesSeen)
            HandleStanding(standing);
        if (Tentative.Read(session.Receiver(Lane.Control)) is > 0 and var missed)
            Warn(WarningKind.TentativeMessagesMissed, Explanations.Missed(missed));

        for (LaneReceiver lane = session.Receiver(Lane.Bulk); lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
            Consumers.HandleDelivery(session, bytes);
    }

    private void HandleResult(CommandResult outcome)
    {
        _outcomesSeen++;
        ref (ulong Run, long Last) reported = ref _reported[(int)outcome.Stream, outcome.Run == Outbox.Run ? 0 : 1];
        if (outcome.Run == reported.Run && outcome.Last <= reported.Last)
            return;

        reported = (outcome.Run, outcome.Last);
        List<ReturnedMessage> returned = [];
        if (outcome.Run == Outbox.Run && outcome.Stream == StreamKind.Control)
            Consumers.HandleResult(outcome);
        else if (outcome.Run == Outbox.Run && outcome.Reply.Code == ReplyCode.NoRoute)
            ReadBack(outcome, returned);
        Results.Enqueue(new ResultReport(outcome, returned));
    }

    // A returned message is not confirmed yet, so the broker need not send it back.
    private void ReadBack(CommandResult outcome, List<ReturnedMessage> returned)
    {
        for (long number = outcome.First; number <= outcome.Last; number++)
        {
            if (!Outbox.Publishes.TryReread(number, out ReadOnlySpan<byte> head, out ReadOnlySpan<byte> body))
                return;
            returned.Add(new ReturnedMessage(MessageMetadata.Read(_buffer, head), body.ToArray()));
        }
    }

    private void HandleStanding(SessionStatus standing)
    {
        SessionStatus before = _standing;
        _standing = standing.StatusCode is StatusCode.Superseded or StatusCode.Revoked or StatusCode.TooManyClients
            ? before with { StatusCode = standing.StatusCode }
            : standing;
        ReportReachability();
        if (standing.StatusCode == StatusCode.Superseded)
            Events.Enqueue(new ClientEvent(ClientEventKind.Superseded, Explanations.Superseded(Outbox.ClientId)));
        else if (standing.StatusCode == StatusCode.Revoked)
            Events.Enqueue(new ClientEvent(ClientEventKind.Revoked, Explanations.Revoked(KeyName)));
        if (standing.StatusCode is StatusCode.Superseded or StatusCode.Revoked or StatusCode.TooManyClients)
            return;

        if (!_isWelcomed)
            _router.HandleWelcome();
        _isWelcomed = true;
        Outbox.RecordWelcome();
        Outbox.Control.Confirm(new RunCount(standing.ControlRun, standing.ControlConfirmed));
        Outbox.Publishes.Confirm(new RunCount(standing.PublishRun, standing.PublishConfirmed));
        Consumers.HandleConfirmed(Outbox.Control.ConfirmedNumber);

        bool wasReset = standing.ResetAt != 0 && standing.ResetAt != before.ResetAt;
        bool lapsed = standing.LapsedAt != 0 && standing.LapsedAt != before.LapsedAt;
        if (wasReset)
            Warn(WarningKind.StateReset, Explanations.StateReset);
        else if (lapsed && (Consumers.HasTransientSubscription || _topology.HasTransientQueue))
            Warn(WarningKind.SubscriptionsLapsed, Explanations.SubscriptionsLapsed);
        if (lapsed && _will is var (will, _))
            Warn(WarningKind.WillPublished, Explanations.WillPublished(will.RoutingKey));
        if ((wasReset || lapsed) && !_isClosing)
            Restore(all: wasReset);
    }

    private void Restore(bool all) => Consumers.Restore(() =>
    {
        foreach (Declaration declaration in _topology.ToRestore(all))
            Commands.Declare(declaration);
        if (_will is var (envelope, body))
            Commands.SetWill(envelope, body);
    });

    private void ReportBlocking(Instant now)
    {
        bool isCutOff = ReachThatMatters == QuorumState.Minority && _router.HasNowhereToGo;
        CutOffSince = isCutOff ? Instant.Min(CutOffSince, now) : Instant.Never;
        string? reason = Dialer.RejectReason != RejectReason.None ? Explanations.Of(Dialer.RejectReason)
            : _standing.StatusCode is not (StatusCode.None or StatusCode.Welcome) ? Explanations.Of(_standing.StatusCode)
            : isCutOff ? Explanations.CutOff
            : null;
        if (reason != BlockedBy)
            Events.Enqueue(new ClientEvent(reason is null ? ClientEventKind.Unblocked : ClientEventKind.Blocked, reason ?? ""));
        BlockedBy = reason;
    }

    private void ReportReachability()
    {
        if (Dialer.IsReachable is { } reachable && reachable != _wasReachable)
        {
            string refusal = Dialer.RejectReason == RejectReason.None ? "" : Explanations.Of(Dialer.RejectReason);
            Events.Enqueue(reachable ? new ClientEvent(ClientEventKind.Online) : new ClientEvent(ClientEventKind.Offline, refusal));
        }

        _wasReachable = Dialer.IsReachable;
    }

    private void Warn(WarningKind kind, string text) => Events.Enqueue(new ClientEvent(ClientEventKind.Warning, text, kind));
}
