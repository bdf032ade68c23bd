using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster;

/// <summary>
/// Finds a member whose state differs from the others'. The master logs a <see cref="RecordKind.VerifyState"/> now and then, every
/// member hashes its state after that record's cut, and pongs carry the hashes.
/// </summary>
internal sealed class StateVerifier(Journal journal, Ingress ingress, CutLog cuts, Peers peers, ClusterOptions options, ILogger logger)
{
    private const int KeptHashes = 8;

    // A member that replays a long log skips the hashes that the others have long replaced.
    private const long MaxLagMicroseconds = 30_000_000;

    private static readonly TimeSpan MinInterval = TimeSpan.FromSeconds(5);

    private readonly Deque<CutHash> _hashes = new();
    private IDiskJob? _hashing;
    private long _handledRequest;
    private long _reportedCut;
    private Instant _requestedAt = Instant.LongAgo;
    private long _changesAtRequest = -1;
    private long _lastAppended;

    public CutHash? Latest => _hashes.Count == 0 ? null : _hashes.Last;

    /// <inheritdoc cref="IMembership.VerifiedCut"/>
    public long? VerifiedCut { get; private set; }

    /// <summary>On the master: asks for hashes after a member has come or gone, and otherwise only if the state has changed.</summary>
    public void RequestIfDue(Instant now, long memberChanges)
    {
        bool hasChanged = journal.AppliedTime > journal.State.VerifyRequestedAt;
        TimeSpan since = now - _requestedAt;
        bool isDue = (memberChanges != _changesAtRequest && since >= MinInterval) || (hasChanged && since >= options.VerifyInterval);
        if (!isDue || !journal.Version.VerifiesState || _lastAppended >= journal.Applied)
            return;

        _requestedAt = now;
        _changesAtRequest = memberChanges;
        _lastAppended = ingress.Append(
            now, new LogRecord { Kind = RecordKind.VerifyState, Client = "", Version = journal.Version.Number });
    }

    /// <summary>Call between any two cuts. If the last one asked for a hash, the next waits for that.</summary>
    public void HandleCutApplied()
    {
        if (_handledRequest == journal.State.VerifyRequestedAt)
            return;

        _handledRequest = journal.State.VerifyRequestedAt;
        long cut = journal.AppliedCut.Index;
        if (cut < cuts.Committed.Index && cuts[cuts.Committed.Index].Cut.Time - journal.AppliedTime > MaxLagMicroseconds)
            return;

        ulong hash = 0;
        _hashing = journal.PollStateRead(() => hash = StateHash.Of(journal.State), () =>
        {
            if (_hashes.Count == KeptHashes)
                _hashes.RemoveFirst();
            _hashes.Add(new CutHash(cut, hash));
        });
    }

    public IDiskJob? PollDiskJob()
    {
        IDiskJob? job = _hashing;
        _hashing = null;
        return job;
    }

    /// <summary>
    /// Compares the others' hashes with this member's. If two voters agree on another, returns the one to fetch a checkpoint from.
    /// One against one shows nothing, and is only reported.
    /// </summary>
    public Peer? FindBetterState()
    {
        foreach (Peer peer in peers.Up)
        {
            if (peer.Pong!.StateHash is not { } theirs || !_hashes.Items().Any(mine => mine.Cut == theirs.Cut))
                continue;

            if (_hashes.Items().Contains(theirs))
            {
                VerifiedCut = Math.Max(VerifiedCut ?? 0, theirs.Cut);
                continue;
            }

            Peer[] agreeing = [.. peers.Up.Where(other => other.Member!.IsVoter && other.Pong!.StateHash == theirs)];
            if (agreeing.Length > ClusterConfig.Voters / 2)
            {
                Peer source = agreeing.MaxBy(other => other.Pong!.Checkpoint)!;
                logger.LogStateDiverged(theirs.Cut, source.Member!.Name);
                return source;
            }

            if (theirs.Cut > _reportedCut)
                logger.LogStatesDiffer(peer.Member!.Name, _reportedCut = theirs.Cut);
        }

        return null;
    }
}
