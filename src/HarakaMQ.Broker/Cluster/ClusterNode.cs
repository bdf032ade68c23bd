using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster;

/// <summary>What a cluster needs of the world around it.</summary>
/// <param name="Names">Looks up the members' addresses.</param>
/// <param name="DateShift">The date less the monotonic time, in microseconds. Only status shows it.</param>
/// <param name="StartEngine">Makes a Raft engine.</param>
internal sealed record ClusterServices(INameService Names, Func<long> DateShift, Func<RaftGroup, IRaftEngine> StartEngine);

/// <summary>One broker's part in a cluster. It gives each duty its turn, in the order in which a record passes through them.</summary>
internal sealed class ClusterNode : IReplication, IDisposable
{
    private readonly Journal _journal;
    private readonly IncomingFolder _incoming;
    private readonly ILogger _logger;
    private readonly LocalNode _local;
    private readonly MembershipValidator _validator;
    private readonly MembershipRequests _requests;
    private readonly CopyRoom _room;
    private readonly DeclinedLogs _declined;
    private readonly MajorityRoom _majorityRoom;
    private readonly AntiEntropy _antiEntropy;
    private readonly CutProposer _proposer;
    private readonly ForkGuard _forks;
    private readonly LeaderTracker _leader;
    private readonly SlowDiskDetector _speed;
    private readonly StateVerifier _verifier;
    private readonly CheckpointSource _checkpoints;
    private readonly PeerSessions _sessions;
    private CheckpointFetch? _fetch;
    private bool _lacksRoomToFetch;
    private LogPosition? _missing;
    private long _logEndAtLeave;
    private Instant _sweepAt = Instant.LongAgo;

    public ClusterNode(
        IFileSystem files, BrokerOptions options, MemberFile member, Journal journal, Ingress ingress, Checkpointer checkpointer,
        DiskGuard disk, ClusterServices services, RandomSource random, ILogger logger)
    {
        ClusterOptions cluster = options.Cluster!;
        _journal = journal;
        _logger = logger;
        _incoming = new IncomingFolder(files, options.Directory);
        Cuts = new CutLog(files, options, journal.AppliedCut, journal.ClusterConfig?.Epoch ?? 0);
        _local = new LocalNode(member, journal.ClusterConfig, options, random);
        Peers = new Peers(_local, options, services.Names, random);
        Raft = new RaftHost(Cuts, _local, Peers, cluster, services.StartEngine);
        _validator = new MembershipValidator(journal, _local, Peers, options, logger);
        _requests = new MembershipRequests(_local, Peers);
        _room = new CopyRoom(journal, disk, Peers, options, _incoming.IsStateDiscarded, logger);
        _majorityRoom = new MajorityRoom(journal, _local, Peers);
        _declined = new DeclinedLogs(_room, Peers, logger);
        _antiEntropy = new AntiEntropy(journal, ingress, Cuts, Peers, Raft, _room, _declined);
        _proposer = new CutProposer(journal, Cuts, Peers, new ReconfigurationPlanner(journal, Peers, _requests));
        _forks = new ForkGuard(journal, options);
        _leader = new LeaderTracker(journal, Cuts, _local, Peers, Raft, cluster, logger);
        _speed = new SlowDiskDetector(new SyncTimer(journal, Cuts), Peers, cluster, logger);
        _verifier = new StateVerifier(journal, ingress, Cuts, Peers, cluster, logger);
        _checkpoints = new CheckpointSource(journal, checkpointer, logger);
        var balancer = new Balancer(Peers);
        Retention = new LogRetention(Cuts, Peers, checkpointer, disk, cluster);
        Quorum = new ClusterQuorum(journal, _local, Peers, _leader, _majorityRoom);
        Pongs = new PongSource(
            journal, Cuts, Raft, Quorum, _requests, balancer, _checkpoints, _verifier, _room, _declined, _speed, services.DateShift);
        Membership = new ClusterMembership(_local, Peers, _leader, _requests, balancer, Pongs, _verifier);
        _sessions = new PeerSessions(journal, Cuts, _local, Peers, Raft, Pongs, _forks, _checkpoints, Quorum);
        if (HasDiscardedState)
        {
            logger.LogStateDiscarded();
            _checkpoints.Withdraw();
        }
    }

    public IQuorum Quorum { get; }

    public IMembership Membership { get; }

    public LogRetention Retention { get; }

    public CutLog Cuts { get; }

    public Peers Peers { get; }

    public RaftHost Raft { get; }

    public PongSource Pongs { get; }

    public NodeInfo NodeInfo => _local.NodeInfo;

    /// <inheritdoc cref="CopyRoom.HasDiscardedState"/>
    public bool HasDiscardedState => _room.HasDiscardedState;

    public bool HasHandedOver => _leader.IsLeaving && ((HasAnotherMaster && _journal.Applied >= _logEndAtLeave) || !CanOthersElect);

    public bool WantsRestart => _fetch?.HasEnded == true || _local.HasSealedSeed;

    public Instant NextDeadline => HasCutToApply && _journal.IsReady && _missing is null
        ? Instant.LongAgo
        : Instant.Min(_sweepAt, Instant.Min(Peers.NextDeadline, Raft.NextDeadline));

    private bool HasAnotherMaster => _leader.Master?.Pong!.QuorumState == QuorumState.Majority;

    private bool CanOthersElect =>
        Peers.Up.Count(peer => peer.Member!.IsVoter && peer.Pong!.QuorumState == QuorumState.Majority) > ClusterConfig.Voters / 2;

    // Two empty voters are a majority, and must not elect a master that has nothing.
    private bool AwaitsSeed => _local.ClusterConfig?.Cut == Seed.Cut && _journal.AppliedCut.Index == 0;

    private bool HasCutToApply => _fetch is null && !HasDiscardedState && _journal.AppliedCut.Index < Cuts.Committed.Index;

    public bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        Peers.TryHandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        ReceiveFromPeers(now);
        StandBackIfUnfit(now);
        Raft.IsSuspended = _room.IsPaused || HasDiscardedState || AwaitsSeed;
        Raft.Advance(now);
        ApplyCommitted();
        _leader.Advance(now);
        _requests.Advance(now);
        if (_fetch is null && _local.ClusterConfig is { } config)
            Replicate(now, config);
        _fetch?.Advance(now);
        _majorityRoom.CloseSegmentIfTooLarge();
        _antiEntropy.SendPings(now);
        Raft.SendCalls(now);
        if (now >= _sweepAt)
            Sweep(now);
        _sessions.WakeForNews();
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        Peers.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob() =>
        Cuts.PollDiskJob() ?? _local.PollSave() ?? _verifier.PollDiskJob() ?? _checkpoints.PollDiskJob() ?? _fetch?.PollDiskJob();

    public ISessionHandler? Accept(Session session, Listener listener) => _sessions.Accept(session, listener);

    public void Leave()
    {
        _leader.IsLeaving = true;
        _logEndAtLeave = _journal.Log.End;
        Raft.Resign();
    }

    public void Shutdown()
    {
        _local.PollSave()?.RunInline();
        Cuts.SyncNow();
    }

    public void Dispose()
    {
        Raft.Dispose();
        Cuts.Dispose();
        _checkpoints.Dispose();
    }

    private void ReceiveFromPeers(Instant now)
    {
        _local.FoundIfDue(Peers);
        Peers.Advance(now);
        foreach (Peer peer in Peers.All)
        {
            // A master that has just removed itself is no member, and its last commit notice still counts.
            if (peer is { NodeInfo.ClusterConfig: { } theirs, Pong: { } pong } && theirs.ClusterId == _local.ClusterConfig?.ClusterId)
            {
                Cuts.Learn(pong.Base);
                Cuts.Learn(pong.Committed);
            }
        }

        _room.Advance(now, _fetch?.AwaitsRoom, _lacksRoomToFetch);
        _declined.Advance(_missing);
        foreach (Peer peer in Peers.Up)
        {
            _forks.Check(peer);
            if (_fetch is null)
                _antiEntropy.Receive(peer);
        }
    }

    private void StandBackIfUnfit(Instant now)
    {
        _speed.Advance(now);
        _leader.SendsClientsAway = _speed.IsSlow || _declined.IsStranded;

        // A stranded voter may be the only one that can be elected, so it stands again when no other was. A new engine loses the call
        // in hand, so it is not started while a master may depend on this voter's slow answers.
        if (_speed.IsSlow || (_declined.IsStranded && _leader.IsCurrent))
            Raft.StandBack();
        else if (_speed.IsSound || _leader.Master is null)
            Raft.StandAgain();
    }

    private void ApplyCommitted()
    {
        _missing = null;
        _journal.StartTurn();
        while (_journal.TryFinishCut())
        {
            _verifier.HandleCutApplied();
            if (!HasCutToApply || !_journal.MayBegin())
                return;

            LoggedCut next = Cuts[_journal.AppliedCut.Index + 1];
            _missing = _journal.FindMissing(next.Cut);
            if (_missing is not null)
                return;
            _journal.Begin(next.Id, next.Cut);
        }
    }

    private void Replicate(Instant now, ClusterConfig config)
    {
        // While a new configuration is being saved, the peers are still sorted by the old one.
        if (_leader.IsMaster && !_local.IsSaving && _proposer.Next(now, config) is { } cut)
            Raft.Propose(now, cut);

        _antiEntropy.ChooseSources(config, _missing, _leader.Master, _leader.IsMaster);
        Peer? source = _antiEntropy.FindCheckpointSource(_missing, _leader.Master);
        _lacksRoomToFetch = source is not null && !_room.Fits(source);
        if (source is not null && !_lacksRoomToFetch)
        {
            _logger.LogFetchingCheckpoint(source.Member!.Name);
            _fetch = new CheckpointFetch(_journal, _incoming, _room, source, replacesState: HasDiscardedState);
            Raft.Resign();
        }
    }

    private void Sweep(Instant now)
    {
        _sweepAt = now + MembershipValidator.CheckInterval;
        _validator.Check(now, _leader.IsCurrent);
        Retention.Sweep(now, othersHaveRoom: _majorityRoom.Check() == StatusCode.Welcome);
        if (_leader.IsMaster)
            _verifier.RequestIfDue(now, Quorum.Changes);

        // Leaving sends the clients to members whose state is right.
        if (_fetch is null && _verifier.FindBetterState() is { } source)
        {
            _fetch = new CheckpointFetch(_journal, _incoming, _room, source, replacesState: true);
            _checkpoints.Withdraw();
            Leave();
        }
    }
}
