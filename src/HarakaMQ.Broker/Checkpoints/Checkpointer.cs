using HarakaMQ.Broker.State;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>Takes checkpoints to bound the time of a restart, and deletes the segments that neither of the last two needs.</summary>
internal sealed class Checkpointer(Journal journal, CheckpointStore store, BrokerOptions options)
{
    private CheckpointNeeds? _newest = journal.Restored;
    private long _replayBytesAtNewest;
    private long _newestSize;
    private bool _running;
    private bool _wantsSpace;

    public bool IsUpToDate => journal.ReplayBytes == _replayBytesAtNewest;

    private SegmentLog Index => journal.State.Context.Pages.Log;

    /// <summary>Asks for a checkpoint if consumed segments are lying about. It takes two to free them.</summary>
    public void LookForSpace()
    {
        BrokerState state = journal.State;
        var log = new LogNeeds(journal.Applied, state.Context.LogUse.References);
        var index = new LogNeeds(Index.End, state.Context.Pages.Use.References);
        _wantsSpace = !_running && !(journal.Log.SegmentNumbers.All(log.Includes) && Index.SegmentNumbers.All(index.Includes));
    }

    public IDiskJob? Poll()
    {
        // A large state is stored less often, so that bytes written stay in line with bytes published.
        long threshold = Math.Max(options.CheckpointBytes, 4 * _newestSize);
        return !_running && (_wantsSpace || journal.ReplayBytes - _replayBytesAtNewest >= threshold) ? Begin() : null;
    }

    public IDiskJob Begin()
    {
        Snapshot snapshot = Snapshot.Take(journal.State, journal.Applied);
        (_running, _wantsSpace) = (true, false);
        (_replayBytesAtNewest, _newestSize) = (journal.ReplayBytes, snapshot.Sections.Values.Sum(bytes => (long)bytes.Length));
        return new Job(this, store, snapshot, Index.BeginSync(withMark: true));
    }

    // Whatever the newer checkpoint refers to, the older either refers to as well or reaches by replay.
    private void Finish(CheckpointNeeds needs)
    {
        if (_newest is { } older)
        {
            journal.Log.DeleteBefore(older.Log.From, keep: older.Log.Includes);
            Index.DeleteBefore(older.Index.From, keep: older.Index.Includes);
        }

        (_newest, _running) = (needs, false);
    }

    private sealed class Job(Checkpointer owner, CheckpointStore store, Snapshot snapshot, IDiskJob indexSync) : IDiskJob
    {
        public void Run()
        {
            indexSync.Run();
            store.Save(snapshot);
        }

        public void Complete()
        {
            indexSync.Complete();
            owner.Finish(snapshot.Needs);
        }
    }
}
