using HarakaMQ.Broker.State;
using HarakaMQ.Storage;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>Takes checkpoints to bound the time of a restart, and frees the disk that neither of the last two needs.</summary>
internal sealed class Checkpointer(Journal journal, CheckpointStore store, BrokerOptions options)
{
    private readonly Compactor _thinner = new(journal, options);
    private long _replayBytesAtNewest;
    private long _newestSize;
    private string? _newestPath = store.LastGood;
    private bool _running;
    private bool _wantsSpace;

    public CheckpointNeeds? Newest { get; private set; } = journal.Restored;

    /// <summary>Whatever the newer checkpoint refers to, this one either refers to as well or reaches by replay.</summary>
    public CheckpointNeeds? Older { get; private set; }

    /// <summary>For each log, the position from which other members still need it.</summary>
    public Func<ulong, long> NeededFrom { get; set; } = _ => long.MaxValue;

    /// <summary>How many members are copying <see cref="Newest"/>, or one before it. Nothing is deleted until they have finished.</summary>
    public int Readers { get; set; }

    public bool IsUpToDate => journal.ReplayBytes == _replayBytesAtNewest;

    public byte[] ReadNewest() => store.Read(_newestPath!);

    /// <summary>Frees what can go, and asks for a checkpoint if more would then. It takes two to free a segment.</summary>
    public void LookForSpace()
    {
        Purge();
        CheckpointNeeds now = journal.Needs();
        if (!_running)
            _thinner.Look(now, NeededFrom, _newestSize);
        _wantsSpace = !_running && (
            journal.Logs.Index.SegmentNumbers.Any(segment => !now.Index.Includes(segment) && Older?.Index.Includes(segment) != false)
            || journal.Logs.All.Any(member => member.Log.SegmentNumbers.Any(
                segment => !now.Includes(member.Origin, segment) && Older?.Includes(member.Origin, segment) != false)));
    }

    public IDiskJob? Poll()
    {
        // A large state is stored less often, so that bytes written stay in line with bytes published.
        long threshold = Math.Max(options.CheckpointBytes, 4 * _newestSize);
        return !_running && (_wantsSpace || _thinner.WantsCheckpoint || journal.ReplayBytes - _replayBytesAtNewest >= threshold)
            ? Begin()
            : PollThinner();
    }

    public IDiskJob Begin()
    {
        Snapshot snapshot = Snapshot.Take(journal.State, journal.Needs());
        (_running, _wantsSpace) = (true, false);
        (_replayBytesAtNewest, _newestSize) = (journal.ReplayBytes, snapshot.Sections.Values.Sum(bytes => (long)bytes.Length));
        return new Job(this, store, snapshot, journal.Logs.Index.BeginSync(withMark: true));
    }

    private ThinnerJob? PollThinner()
    {
        if (_running || !_thinner.HasWork || Readers > 0 || _thinner.Poll(Older, () => Readers == 0) is not { } job)
            return null;
        _running = true;
        return new ThinnerJob(this, job);
    }

    private void Finish(CheckpointNeeds needs)
    {
        _thinner.HandleCheckpoint();
        (Older, Newest, _newestPath, _running) = (Newest, needs, store.LastGood, false);
        Purge();
    }

    private void Purge()
    {
        if (Older is not { } older || Readers > 0)
            return;

        journal.Logs.Index.DeleteBefore(older.Index.From, keep: older.Index.Includes);
        journal.Logs.DeleteRetired(older);
        foreach ((ulong origin, LogNeeds needs) in older.Logs)
            journal.Logs.Find(origin)?.Log.DeleteBefore(Math.Min(needs.From, NeededFrom(origin)), keep: needs.Includes);
    }

    private sealed class ThinnerJob(Checkpointer owner, IDiskJob job) : IDiskJob
    {
        public void Run() => job.Run();

        public void Complete()
        {
            job.Complete();
            owner._running = false;
        }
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
