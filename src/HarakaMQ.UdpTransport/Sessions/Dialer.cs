using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>The calling side: holds at most one session, finds which address answers, and notices when none does.</summary>
internal sealed class Dialer(RandomSource random, INameService names, ulong nudgeToken = 0)
{
    /// <summary>After this much silence a session is not worth continuing: the listener may have forgotten it.</summary>
    public static readonly TimeSpan SessionTimeout = TimeSpan.FromSeconds(45);

    private static readonly TimeSpan OfflineAfter = TimeSpan.FromSeconds(3);

    // With other addresses to try, waiting the full time for this one would be stubborn.
    private static readonly TimeSpan MoveOnAfter = TimeSpan.FromSeconds(10);

    // A listener that resets every session must not make the dialer spin.
    private static readonly TimeSpan MinSessionSpacing = TimeSpan.FromMilliseconds(100);

    private Instant _openedAt = Instant.LongAgo;
    private Instant _lookUpAt = Instant.LongAgo;
    private bool _wantsSession;
    private ulong _closedSessionId;

    public Session? Session { get; private set; }

    /// <summary>Whether the last attempt to reach the listener was answered. Null until one is, or has failed.</summary>
    public bool? IsReachable { get; private set; }

    /// <summary>Whether the listener asked to hear from this dialer, and has not yet.</summary>
    public bool WasNudged { get; private set; }

    /// <summary>Whether it is trying to get an answer, or to start a session.</summary>
    public bool IsCalling => Session?.IsWaiting ?? _wantsSession;

    /// <summary>When the oldest call that has had no answer began. <see cref="Instant.Never"/> if there is none.</summary>
    public Instant UnansweredSince { get; private set; } = Instant.Never;

    public Instant LastHeard { get; private set; } = Instant.LongAgo;

    public DialPlan Plan { get; } = new(names);

    public TrafficCounters Traffic { get; } = new();

    public Instant NextDeadline => Instant.Min(
        Session?.NextDeadline ?? (!_wantsSession ? Instant.Never : Instant.Max(_openedAt + MinSessionSpacing, _lookUpAt)),
        IsReachable == false ? Instant.Never : UnansweredSince + OfflineAfter);

    /// <summary>Says whether there is anything to talk about, and opens a session if so. True if it opened one.</summary>
    public bool TryOpen(Instant now, bool wanted)
    {
        _wantsSession = wanted;
        if (Session is not null)
            return false;

        UnansweredSince = wanted ? Instant.Min(UnansweredSince, now) : Instant.Never;
        if (!wanted || now < _openedAt + MinSessionSpacing)
            return false;

        Plan.LookUp(now, inTrouble: IsReachable == false);
        _lookUpAt = Plan.Count == 0 ? Plan.RetryAt : Instant.LongAgo;
        if (Plan.Count == 0)
            return false;

        _openedAt = now;
        Session = new Session(now, new PacketHeader(PacketKind.Opening, random(), 0), Plan.Current);
        foreach (Lane lane in Enum.GetValues<Lane>())
            Session.Receiver(lane).TakesLarge = true;
        return true;
    }

    public void Close() => (_closedSessionId, Session) = (Session?.SessionId ?? _closedSessionId, null);

    /// <summary>Leaves the session, and gets in touch at another of the plan's addresses.</summary>
    public void MoveTo(PeerAddress address)
    {
        Close();
        Plan.Select(address);
        (WasNudged, UnansweredSince) = (true, Instant.Never);
    }

    /// <summary>Whether a datagram is this dialer's, where several share a socket.</summary>
    public bool Owns(in PacketHeader header) => Session is { } session && IsFor(session, header);

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        Traffic.Received++;
        if (!PacketHeader.TryOpen(datagram, out PacketHeader header, out ReadOnlySpan<byte> payload))
        {
            Traffic.Dropped++;
        }
        else if (header.Kind == PacketKind.Nudge)
        {
            WasNudged |= header.OpeningId == nudgeToken;
        }
        else if (Session is { } session && IsFor(session, header))
        {
            // An earlier address may answer late.
            if (!session.IsProven)
                Plan.Select(from);
            if (header.Kind == PacketKind.Reset)
                (Session, WasNudged) = (null, true);
            else if (session.HandlePacket(now, session.IsProven ? session.Peer : from, header, payload))
                (IsReachable, WasNudged, LastHeard, UnansweredSince) = (true, false, now, Instant.Never);
            else
                Traffic.Dropped++;
        }
        else if (Session is null && header.Kind == PacketKind.Data)
        {
            // The listener is still sending on the session that timed out here.
            WasNudged |= header.SessionId == _closedSessionId;
        }
    }

    public void HandleTimeout(Instant now)
    {
        if (now >= UnansweredSince + OfflineAfter)
            IsReachable = false;
        if (Session is not { } session)
            return;

        bool moveOn = Plan.Count > 1 && now >= UnansweredSince + MoveOnAfter;
        if (session.IsSpent || (session.IsProven && (moveOn || now >= session.LastHeard + SessionTimeout)))
        {
            Close();
        }
        else if (session.HandleTimeout(now) && !session.IsProven)
        {
            Plan.LookUp(now, inTrouble: true);
            if (Plan.Count > 0)
                session.MoveTo(Plan.Next());
        }
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        (to, written) = (Session?.Peer ?? default, 0);
        if (Session is null || !Session.PollTransmit(now, destination, out written))
            return false;

        if (Session.IsWaiting)
            UnansweredSince = Instant.Min(UnansweredSince, now);
        Traffic.Sent++;
        return true;
    }

    private static bool IsFor(Session session, in PacketHeader header) => session.IsProven
        ? header.Kind is not (PacketKind.Opening or PacketKind.Nudge) && header.SessionId == session.SessionId
        : header.Kind == PacketKind.Answer && header.OpeningId == session.OpeningId;
}
