using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Sessions;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster;

/// <summary>One broker's part in a cluster. It gives each duty its turn, in the order in which a record passes through them.</summary>
internal sealed class ClusterNode : ICluster, IDisposable
{
    // Pongs and heartbeats must go on while a long backlog is applied.
    private const long MaxApplyBytesPerTurn = 2 * 1024 * 1024;
    private const int MaxLinks = 4 * Limits.MaxMembers;

    private readonly List<PeerLink> _links = [];
    private readonly Journal _journal;
    private readonly Checkpointer _checkpointer;
    private readonly IncomingFolder _incoming;
    private readonly Func<long> _dateShift;
    private readonly ILogger _logger;
    private readonly Registrar _registrar;
    private readonly MembershipValidator _doorkeeper;
    private readonly MembershipRequests _petitions;
    private readonly AntiEntropy _antiEntropy;
    private readonly CutProposer _proposer;
    private readonly ForkGuard _forks;
    private readonly Purging _purging;
    private readonly LeaderTracker _bearings;
    private readonly GcWatermark _horizon;
    private readonly Balancer _balancer;
    private CheckpointFetch? _fetch;
    private LogPosition? _missing;
    private bool _isDamaged;
    private Instant _sweepAt = Instant.LongAgo;
    private (long Changes, long Progress, long Appended) _announced;

    public ClusterNode(
        IFileSystem files, BrokerOptions options, MemberFile member, Journal journal, Checkpointer checkpointer, DiskGuard disk,
        ClusterServices services, RandomSource random, ILogger logger)
    {
        ClusterOptions cluster = options.Cluster!;
        (_journal, _checkpointer, _dateShift, _logger) = (journal, checkpointer, services.DateShift, logger);
        _incoming = new IncomingFolder(files, options.Directory);
        _registrar = new Registrar(member, options, random);
        _registrar.Consider(journal.ClusterConfig);
        Cuts = new CutLog(files, options, journal.AppliedCut, journal.ClusterConfig?.Epoch ?? 0);
        Peers = new Peers(_registrar, options, services.Names, random);
        Raft = new RaftHost(Cuts, _registrar, Peers, cluster, services.StartEngine);
        _doorkeeper = new MembershipValidator(_registrar, Peers, options, logger);
        _petitions = new MembershipRequests(_registrar, Peers);
        _antiEntropy = new AntiEntropy(journal, Cuts, Peers, Raft);
        _proposer = new CutProposer(journal, Cuts, Peers, new ReconfigurationPlanner(journal, Peers, _petitions));
        _forks = new ForkGuard(journal, options);
        _purging = new Purging(Cuts, Peers, checkpointer, disk, cluster);
        _bearings = new LeaderTracker(journal, Cuts, _registrar, Peers, Raft, cluster, logger);
        _horizon = new GcWatermark(journal, Peers);
        _balancer = new Balancer(Peers);
        checkpointer.NeededFrom = _purging.NeededFrom;
    }

    public CutLog Cuts { get; }

    public Peers Peers { get; }

    public RaftHost Raft { get; }

    public NodeInfo NodeInfo => _registrar.NodeInfo;

    public QuorumState QuorumState => _bearings.QuorumState;

    public MemberList? Members => _registrar.Addresses;

    public bool IsMaster => _bearings.IsMaster;

    public bool IsCurrent => _bearings.IsCurrent;

    public long Changes => Peers.Changes + _bearings.Changes;

    public bool HasHandedOver => _bearings.IsLeaving && (_bearings.Master?.Pong!.QuorumState == QuorumState.Majority
        || Peers.Up.Count(peer => peer.Member!.IsVoter && peer.Pong!.QuorumState == QuorumState.Majority) <= ClusterConfig.Voters / 2);

    public bool WantsRestart => _fetch?.HasEnded == true;

    public Instant NextDeadline =>
        CanApply ? Instant.LongAgo : Instant.Min(_sweepAt, Instant.Min(Peers.NextDeadline, Raft.NextDeadline));

    private bool CanApply => _fetch is null && _missing is null && _journal.AppliedCut.Index < Cuts.Committed.Index;

    public bool IsUp(ulong member) => Peers.FindUp(member) is not null;

    public long FindHorizon() => _registrar.ClusterConfig is { } roster ? _horizon.Find(roster) : 0;

    public bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        Peers.TryHandleDatagram(now, from, datagram);

    public bool Advance(Instant now)
    {
        Listen(now);
        Raft.Advance(now);
        bool hasApplied = ApplyCommitted();
        _bearings.Advance(now);
        _petitions.Advance(now);
        if (_fetch is null && _registrar.ClusterConfig is { } roster)
            Replicate(now, roster);
        _fetch?.Advance();
        _antiEntropy.SendPings(now);
        Raft.SendCalls(now);
        if (now >= _sweepAt)
            Sweep(now);
        WakeLinksForNews();
        return hasApplied;
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        Peers.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob() => Cuts.PollSync() ?? _fetch?.PollSeal();

    public ISessionHandler? Accept(Session session, Listener listener)
    {
        if (_links.Count == MaxLinks)
            _links.MinBy(link => (link.Caller is not null && Peers.Vouches(link.Caller), link.LastHeard))!.Close();
        _links.Add(new PeerLink(this, session, listener));
        return _links[^1];
    }

    /// <summary>A broker that calls again has given its earlier session up, which must not hold purging back any longer.</summary>
    public void HandleCaller(PeerLink link, NodeInfo caller)
    {
        _links.Find(other => other != link && other.HoldsCheckpoint && other.Caller?.Instance == caller.Instance)?.Close();
        Peers.HandleCaller(caller);
    }

    public void Forget(PeerLink link) => _links.Remove(link);

    public RecordFeed CreateFeed() => new(_journal, Cuts, _forks);

    public CheckpointFeed? CreateFeed(CheckpointRequest request, ulong receiver) =>
        _checkpointer.Newest is null || _isDamaged ? null : new CheckpointFeed(_journal, _checkpointer, request, receiver);

    public void StopOfferingCheckpoints(string finding)
    {
        _isDamaged = true;
        _logger.LogClusterTrouble($"{finding}. When the other members are all up, stop this one and run 'haraka repair' on its folder.");
    }

    /// <summary>A number that changes whenever there is news of that kind.</summary>
    public long ProgressOf(Interest interest)
    {
        if (interest != Interest.Syncs)
            return interest == Interest.Commits ? Cuts.Committed.Index : 0;

        long progress = _petitions.Wish is null ? 0 : -1;
        foreach (MemberLog member in _journal.Logs.All)
            progress += member.Log.Synced;
        return progress;
    }

    public Pong MakePong(Instant now) => new()
    {
        DateShift = _dateShift(),
        LogShift = _journal.Clock.TimeAt(now) - now.Microseconds,
        MasterTerm = IsMaster && Raft.IsLeader ? Cuts.Term : 0,
        IsCurrent = IsCurrent,
        QuorumState = QuorumState,
        Clients = _balancer.Clients,
        Committed = Cuts.Committed,
        Base = Cuts.Base,
        Applied = _journal.AppliedCut.Index,
        AppliedTime = _journal.State.Time,
        Checkpoint = _isDamaged ? 0 : _checkpointer.Newest?.Cut.Index ?? 0,
        OwnEnd = _journal.Log.End,
        Starts = [.. _journal.Logs.All.Select(member => new LogPosition(member.Origin, member.Log.Start))],
        Synced = [.. _journal.Logs.All.Select(member => new LogPosition(member.Origin, member.Log.Synced))],
        Wish = _petitions.Wish,
    };

    public AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay)
    {
        if (QuorumState == QuorumState.Minority && !isUnderWay)
        {
            return AdminReply.Refuse(
                $"Nothing changed: '{NodeInfo.Name}' is cut off from the majority. Ask another member, or start those that are down.");
        }

        return _registrar.ClusterConfig is { } roster && (IsCurrent || isUnderWay) ? _petitions.Ask(now, roster, change, ref isUnderWay) : null;
    }

    public IReadOnlyList<MemberStatus> Describe(Instant now) => ClusterReport.Describe(NodeInfo, MakePong(now), Peers, _bearings.Master);

    public IEnumerable<string> Spread(Instant now, int clients) => _balancer.Spread(now, clients);

    public void Leave()
    {
        _bearings.IsLeaving = true;
        Raft.Resign();
    }

    public void Shutdown() => Cuts.SyncNow();

    public void Dispose()
    {
        Raft.Dispose();
        Cuts.Dispose();
    }

    private void Listen(Instant now)
    {
        _registrar.FoundIfDue(Peers);
        Peers.Advance(now);
        foreach (Peer peer in Peers.All)
        {
            // A master that has just removed itself is no member, and its last commit notice still counts.
            if (peer is { NodeInfo.ClusterConfig: { } theirs, Pong: { } pong } && theirs.ClusterId == _registrar.ClusterConfig?.ClusterId)
            {
                Cuts.Learn(pong.Base);
                Cuts.Learn(pong.Committed);
            }
        }

        foreach (Peer peer in Peers.Up)
        {
            _forks.Check(peer);
            if (_fetch is null)
                _antiEntropy.Receive(peer);
        }
    }

    private bool ApplyCommitted()
    {
        long before = _journal.ReplayBytes;
        for (_missing = null; CanApply && _journal.ReplayBytes - before < MaxApplyBytesPerTurn;)
        {
            LoggedCut next = Cuts[_journal.AppliedCut.Index + 1];
            _missing = _journal.FindMissing(next.Cut);
            if (_missing is null)
                _journal.Apply(next.Id, next.Cut);
        }

        return _journal.ReplayBytes > before;
    }

    private void Replicate(Instant now, ClusterConfig roster)
    {
        if (IsMaster && _proposer.Next(now, roster) is { } cut)
            Raft.Propose(now, cut);

        _antiEntropy.ChooseSources(roster, _missing, _bearings.Master, IsMaster);
        if (_antiEntropy.FindRescuer(_missing, _bearings.Master) is { } rescuer)
        {
            _logger.LogFetchingCheckpoint(rescuer.Member!.Name);
            _fetch = new CheckpointFetch(_journal, _incoming, rescuer);
            Raft.Resign();
        }
    }

    private void Sweep(Instant now)
    {
        _sweepAt = now + MembershipValidator.CheckInterval;
        _doorkeeper.Check(now, IsCurrent);
        _purging.Sweep(now);
    }

    private void WakeLinksForNews()
    {
        long appended = Cuts.Committed.Index;
        foreach (MemberLog member in _journal.Logs.All)
            appended += member.Origin == _journal.Self ? 0 : member.Log.End;

        (long, long, long) news = (Changes, ProgressOf(Interest.Syncs), appended);
        if (news != _announced)
            _links.ForEach(link => link.Wake());
        _announced = news;
    }
}
