using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>
/// Brings this broker the others' records: chooses whom to ping for each log, and appends what comes. All goes through the master
/// while there is one, so that a record crosses each link once.
/// </summary>
internal sealed class AntiEntropy(
    Journal journal, Ingress ingress, CutLog cuts, Peers peers, RaftHost raft, CopyRoom room, DeclinedLogs declined)
{
    private readonly PackBuffer _buffer = new();
    private Dictionary<ulong, Peer> _sources = [];
    private Dictionary<ulong, Peer> _earlier = [];
    private (Peer? Master, bool IsMaster, Peer? CutSource) _roles;

    /// <summary>Takes a peer's replication frames, for as long as the disk keeps up.</summary>
    public void Receive(Peer peer)
    {
        for (LaneReceiver? lane = peer.Session?.Receiver(Lane.Bulk); lane?.TryPeek(out ReadOnlySpan<byte> bytes) == true; lane.Consume())
        {
            ReplicationFrame frame = ReplicationFrame.Read(bytes);
            MemberLog? copy = frame.At.Origin == journal.Self ? null : journal.Logs.Find(frame.At.Origin);
            if (copy is not null && declined.Declines(frame, copy))
                continue;
            if (copy?.Log.UnsyncedBytes >= Journal.MaxUnsyncedBytes || !room.TryTake(bytes.Length))
                return;
            if (!TryTake(frame, copy))
            {
                peer.Reconnect();
                return;
            }
        }
    }

    /// <param name="config">Whose logs to copy.</param>
    /// <param name="missing">What keeps the next cut from being applied, which may be in a former member's log.</param>
    /// <param name="master">The master, if it is another broker.</param>
    /// <param name="isMaster">Whether it is this one.</param>
    public void ChooseSources(ClusterConfig config, LogPosition? missing, Peer? master, bool isMaster)
    {
        (_earlier, _sources) = (_sources, _earlier);
        _sources.Clear();
        foreach (Member member in config.Members)
            ChooseSource(member.Id, master);
        ChooseSource(missing?.Origin ?? 0, master);
        foreach ((ulong origin, Peer source) in _sources)
        {
            if (!_earlier.Remove(origin, out Peer? earlier) || earlier != source)
            {
                source.PingSoon();
                earlier?.PingSoon();
            }
        }

        foreach (Peer dropped in _earlier.Values)
            dropped.PingSoon();

        (Peer?, bool, Peer?) roles = (master, isMaster, raft.IsActiveVoter ? null : ChooseCutSource(master));
        if (roles != _roles)
            peers.All.ForEach(peer => peer.PingSoon());
        _roles = roles;
    }

    public void SendPings(Instant now)
    {
        foreach (Peer peer in peers.All)
        {
            if (peer.TakePingTurn(now))
                peer.Send(Lane.Urgent, MakePing(now, peer));
        }
    }

    /// <summary>
    /// The peer whose checkpoint is the only way on, because what comes next has been purged everywhere or has no room here. Usually null.
    /// </summary>
    public Peer? FindCheckpointSource(LogPosition? missing, Peer? master)
    {
        // Any member that has come as far will do: it takes a checkpoint when it is asked for one.
        if (room.HasDiscardedState)
        {
            return peers.Up.Where(peer => peer.Pong!.Applied >= journal.AppliedCut.Index && !peer.Pong.HasAny(DiskTrouble.Discarded))
                .MaxBy(peer => peer.Pong!.Checkpoint);
        }

        bool lacksRecords = missing is { Origin: var origin, Position: var position } && origin != journal.Self
            && journal.Logs.Find(origin)?.Log.End < position && FindBestHolder(origin) is null;

        // A voter takes its cuts from the leader alone, which may need this very voter to become master.
        bool lacksCuts = raft.IsActiveVoter && master is not null ? master.Pong!.Base.Index > cuts.Committed.Index
            : _roles.CutSource is null && peers.Up.Exists(peer => peer.Pong!.Base.Index > cuts.Committed.Index);
        if (!lacksRecords && !lacksCuts && !room.IsPaused)
            return null;

        return peers.Up.MaxBy(peer => peer.Pong!.Checkpoint) is { } best && best.Pong!.Checkpoint > journal.AppliedCut.Index ? best : null;
    }

    private Ping MakePing(Instant now, Peer peer) => new(
        now.Microseconds,
        _roles.IsMaster ? Interest.Syncs : peer == _roles.Master ? Interest.Commits : Interest.None,
        [.. journal.Logs.All
            .Where(it => _sources.GetValueOrDefault(it.Origin) == peer)
            .Select(it => new LogPosition(it.Origin, it.Log.End))],
        peer == _roles.CutSource ? cuts.Committed.Index + 1 : 0);

    // False if the frame is damaged, or something before it is missing. Repeats are normal, after a change of source.
    private bool TryTake(ReplicationFrame frame, MemberLog? copy)
    {
        if (frame.Kind == ReplicationFrameKind.Cut && !raft.IsActiveVoter)
            return LoggedCut.TryRead(_buffer, frame.Content) is { } cut && cuts.TryAppendCommitted(cut);
        bool isOfLog = frame.Kind is ReplicationFrameKind.Record or ReplicationFrameKind.SegmentEnd;
        if (!isOfLog || copy is null || frame.At.Position < copy.Log.End)
            return true;
        if (frame.At.Position > copy.Log.End
            || (frame.Kind == ReplicationFrameKind.Record && !LogFormat.IsRecord(frame.At.Position, frame.Content)))
        {
            return false;
        }

        if (frame.Kind == ReplicationFrameKind.Record)
            ingress.AppendCopy(copy, frame.Content[LogFormat.RecordHeaderBytes..]);
        else
            copy.Log.CloseSegment();
        return true;
    }

    private void ChooseSource(ulong origin, Peer? master)
    {
        if (origin == 0 || origin == journal.Self || declined.Contains(origin) || journal.Logs.FindOrOpen(origin)?.Log.End is not { } end)
            return;

        bool masterHasIt = master?.Pong!.StartOf(origin) <= end
            && (master.NodeInfo!.ClusterConfig!.Find(origin) is not null || Holds(master, origin, end));
        Peer? source = masterHasIt ? master
            : peers.FindUp(origin) is { } owner && owner.Pong!.StartOf(origin) <= end ? owner
            : FindBestHolder(origin);
        if (source is not null)
            _sources[origin] = source;
    }

    private static bool Holds(Peer peer, ulong origin, long from) =>
        peer.Pong!.StartOf(origin) <= from && from < peer.Pong.SyncedIn(origin);

    private Peer? FindBestHolder(ulong origin)
    {
        SegmentLog copy = journal.Logs[origin].Log;
        return peers.Up.Where(peer => Holds(peer, origin, copy.End)).MaxBy(peer => peer.Pong!.SyncedIn(origin));
    }

    private Peer? ChooseCutSource(Peer? master)
    {
        long have = cuts.Committed.Index;
        return master?.Pong!.Base.Index <= have ? master : peers.Up
            .Where(peer => peer.Pong!.Base.Index <= have && have < peer.Pong.Committed.Index)
            .MaxBy(peer => peer.Pong!.Committed.Index);
    }
}
