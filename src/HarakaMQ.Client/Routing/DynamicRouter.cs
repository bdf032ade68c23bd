using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Routing;

/// <summary>
/// Moves a client to another broker when its own goes silent, loses the majority, stops or asks it to. A move costs a resend of the
/// outbox, so scouts first make sure that the other one is better: on a bad radio every broker seems dead.
/// </summary>
internal sealed class DynamicRouter
{
    // Above the time for which a broker may hold an ack.
    private static readonly TimeSpan LeastPatience = TimeSpan.FromMilliseconds(400);
    private static readonly TimeSpan ShortestSearch = TimeSpan.FromMilliseconds(500);
    private static readonly TimeSpan LongestPause = TimeSpan.FromSeconds(10);
    private const int MaxDoublings = 4;

    private readonly KnownBrokers _known;
    private readonly RandomSource _random;
    private readonly List<BrokerProbe> _scouts = [];
    private HostAndPort? _hint;
    private TimeSpan _roundTrip;
    private Instant _troubleSince = Instant.Never;
    private Instant _searchAt = Instant.Never;
    private Instant _searchEnds = Instant.Never;
    private Instant _movedAt = Instant.LongAgo;
    private int _hastyMoves;

    public DynamicRouter(Dialer dialer, KnownBrokers known, RandomSource random)
    {
        (Dialer, _known, _random) = (dialer, known, random);
        dialer.Plan.Names = known.All;
    }

    public uint MembersTag => _known.Tag;

    /// <summary>Whether the present trouble has outlasted a search, or there is nowhere to search.</summary>
    public bool HasNowhereToGo { get; private set; }

    public Instant NextDeadline
    {
        get
        {
            Instant deadline = _scouts.Count > 0
                ? _searchEnds
                : Instant.Min(_searchAt, _troubleSince == Instant.Never ? SilentAt : Instant.Never);
            foreach (BrokerProbe scout in _scouts)
                deadline = Instant.Min(deadline, scout.Dialer.NextDeadline);
            return deadline;
        }
    }

    private Dialer Dialer { get; }

    private bool HasChoice => Dialer.Plan.Names.Count > 1;

    private TimeSpan Patience => (LeastPatience + (8 * _roundTrip)) * (1 << _hastyMoves);

    // A session that has never been answered tries one address after another by itself.
    private Instant SilentAt => HasChoice && Dialer.Session?.IsConfirmed == true ? Dialer.UnansweredSince + Patience : Instant.Never;

    public void HandleMembers(MemberList members)
    {
        _known.Learn(members);
        Dialer.Plan.Names = _known.All;
    }

    public void HandleHint(MoveHint hint) => _hint = KnownBrokers.Parse([hint.Address]) is [var name] ? name : null;

    /// <summary>The broker has committed this session's hello, so it is the one to try first next time.</summary>
    public void HandleWelcome()
    {
        if (HasChoice && Dialer.Plan.Count > 0)
            _known.Prefer(Dialer.Plan.CurrentName);
    }

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram)
    {
        Dialer receiver = Dialer;
        foreach (BrokerProbe scout in _scouts)
        {
            if (PacketHeader.TryPeek(datagram, out PacketHeader header) && scout.Dialer.Owns(header))
                receiver = scout.Dialer;
        }

        receiver.HandleDatagram(now, from, datagram);
    }

    /// <param name="now">The time.</param>
    /// <param name="reach">What the present broker has said of itself, as far as it matters to this client.</param>
    public void Advance(Instant now, QuorumState reach)
    {
        _roundTrip = Dialer.Session is { IsConfirmed: true } session ? session.RoundTrip : _roundTrip;
        _hastyMoves = now - _movedAt > 2 * LongestPause ? 0 : _hastyMoves;
        bool isSilent = now >= SilentAt;
        if (isSilent || reach != QuorumState.Majority)
        {
            _hint = null;
            if (_troubleSince == Instant.Never)
                (_troubleSince, _searchAt) = (now, now);
        }
        else if (_troubleSince != Instant.Never)
        {
            Rest();
        }

        if (_scouts.Count == 0 && (now >= _searchAt || _hint is not null))
            BeginSearch(now, isSilent);
        if (_searchEnds != Instant.Never)
            Search(now, isSilent, reach);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        foreach (BrokerProbe scout in _scouts)
        {
            if (scout.Dialer.PollTransmit(now, destination, out to, out written))
                return true;
        }

        return Dialer.PollTransmit(now, destination, out to, out written);
    }

    /// <summary>Calls the scouts off.</summary>
    public void Rest()
    {
        _scouts.Clear();
        (_troubleSince, _searchAt, _searchEnds, HasNowhereToGo) = (Instant.Never, Instant.Never, Instant.Never, false);
    }

    private void BeginSearch(Instant now, bool isSilent)
    {
        Dialer.Plan.LookUp(now, inTrouble: isSilent);
        _scouts.AddRange(Dialer.Plan.Entries
            .Where(entry => entry.Address != Dialer.Session?.Peer && (_hint ?? entry.Name) == entry.Name)
            .Select(entry => new BrokerProbe(entry.Address, Dialer.Credentials, _random)));
        (_hint, _searchAt, _searchEnds) = (null, Instant.Never, now + Durations.Max(ShortestSearch, 4 * _roundTrip));
    }

    private void Search(Instant now, bool isSilent, QuorumState reach)
    {
        _scouts.ForEach(scout => scout.Advance(now));
        bool isOver = now >= _searchEnds || _scouts.TrueForAll(scout => scout.QuorumState is not null);

        // One that is cut off still stores what it is sent, which a dead one does not.
        BrokerProbe? better = _scouts.Find(scout => scout.QuorumState == QuorumState.Majority)
            ?? (isOver && (isSilent || reach == QuorumState.Leaving) ? _scouts.Find(scout => scout.QuorumState == QuorumState.Minority) : null);
        if (better is not null)
        {
            if (isSilent && now - _movedAt < 4 * Patience)
                _hastyMoves = Math.Min(_hastyMoves + 1, MaxDoublings);
            _movedAt = now;
            Dialer.MoveTo(better.Address);
            Rest();
        }
        else if (isOver)
        {
            _scouts.Clear();
            (_searchEnds, HasNowhereToGo) = (Instant.Never, _troubleSince != Instant.Never);
            if (HasNowhereToGo)
                _searchAt = now + Durations.Min(ShortestSearch + ((now - _troubleSince) / 4), LongestPause);
        }
    }
}
