using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// Takes checkpoints to bound the time of a restart, and frees the disk that neither of the last two needs. It runs one disk job at a
/// time, the compactor's included.
/// </summary>
internal sealed class Checkpointer(Journal journal, CheckpointStore store, EngineOptions options)
{
    private readonly Compactor _compactor = new(journal, options);
    private readonly bool _isNewFolder = journal.Restored is null && journal.Logs.All.All(it => it.Log.End == LogFormat.FirstPosition);
    private int _stampedVersion = store.ReadFolderVersion();
    private (Snapshot Snapshot, long ReplayBytes)? _unsaved;
    private long _replayBytesAtNewest;
    private long _newestSize;
    private string? _newestPath = store.LastGood;
    private long _wantedCut;
    private long _wantedReplayBytes;
    private int _pins;
    private bool _isBusy;
    private bool _wantsSpace;

    public CheckpointNeeds? Newest { get; private set; } = journal.Restored;

    /// <summary>The fallback checkpoint. It needs, directly or by replay, every segment that <see cref="Newest"/> needs.</summary>
    public CheckpointNeeds? Older { get; private set; }

    /// <summary>Whether another member or a backup is copying a checkpoint. Nothing is deleted or compacted meanwhile.</summary>
    public bool IsPinned => _pins > 0;

    /// <inheritdoc cref="Compactor.NextExpiry"/>
    public long? NextExpiry => _compactor.NextExpiry;

    // Only a closed segment can be freed, and a broker whose queues are drained has none.
    private bool HasNothingToFree => journal.Logs is { All.Count: 1, Own.Log.SegmentCount: 1, Index.SegmentCount: 1 }
        && !_wantsSpace && !_compactor.HasWork && !_compactor.WantsCheckpoint && NextExpiry is null;

    private bool IsDue
    {
        get
        {
            // A large state is stored less often, so that bytes written stay in line with bytes published.
            bool isReplayLong = journal.ReplayBytes - _replayBytesAtNewest >= Math.Max(options.CheckpointBytes, 4 * _newestSize);
            bool isRequested = (Newest?.Cut.Index ?? 0) < _wantedCut && _wantedCut <= journal.AppliedCut.Index;
            return isReplayLong || isRequested || !Includes(_wantedReplayBytes) || _wantsSpace || _compactor.WantsCheckpoint;
        }
    }

    /// <summary>Has a checkpoint taken that includes this cut, once it is applied.</summary>
    public void Request(long cut) => _wantedCut = cut;

    /// <summary>Has a checkpoint taken of all that has been applied. Returns a ticket for <see cref="Includes"/>.</summary>
    public long RequestCurrent() => _wantedReplayBytes = journal.ReplayBytes;

    public bool Includes(long ticket) => _replayBytesAtNewest >= ticket;

    /// <summary>Keeps <see cref="Newest"/> and its segments on disk until the result is disposed.</summary>
    public PinnedCheckpoint Pin()
    {
        _pins++;
        return new PinnedCheckpoint(Newest!, store.Open(_newestPath!), _newestPath!, unpin: () => _pins--);
    }

    /// <summary>
    /// Deletes unneeded segments, and asks for a checkpoint if that would free more. A segment is deleted only when neither of the last two
    /// checkpoints needs it.
    /// </summary>
    public void Sweep(ILogRetention retention)
    {
        // Draining cannot free the checkpoints, so a large state must leave some of a small limit for messages.
        journal.Logs.CheckpointBytes = Math.Min(store.StoredBytes, options.MaxDiskBytes / 2);
        if (HasNothingToFree)
            return;

        DeleteUnneeded(retention);
        if (_isBusy || _unsaved is not null)
            return;

        CheckpointNeeds now = journal.Needs();
        _compactor.FindCandidates(now, retention, _newestSize);
        _wantsSpace = journal.Logs.Index.SegmentNumbers.Any(IsDeadIndexSegment)
            || journal.Logs.All.Any(member => member.Log.SegmentNumbers.Any(segment => IsDeadLogSegment(member.Origin, segment)));

        // A dead segment is one that the state no longer needs, and that only the older checkpoint keeps on disk.
        bool IsDeadIndexSegment(int segment) => !now.Index.Includes(segment) && Older?.Index.Includes(segment) != false;
        bool IsDeadLogSegment(ulong origin, int segment) => !now.Includes(origin, segment) && Older?.Includes(origin, segment) != false;
    }

    public IDiskJob? PollDiskJob(ILogRetention retention)
    {
        if (_isBusy || NextJob(retention) is not { } job)
            return null;

        _isBusy = true;
        return Then(job, () => _isBusy = false);
    }

    /// <summary>Takes a checkpoint on this thread, unless the newest is up to date. No disk job may be under way.</summary>
    public void CheckpointInline(ILogRetention retention)
    {
        PollStamp()?.RunInline();
        if (journal.ReplayBytes == _replayBytesAtNewest)
            return;

        PollSnapshot()!.RunInline();
        BeginSave(retention).RunInline();
    }

    private static DiskJob Then(IDiskJob job, Action completed) => new(job.Run, () =>
    {
        job.Complete();
        completed();
    });

    private IDiskJob? NextJob(ILogRetention retention)
    {
        if (_unsaved is not null)
            return BeginSave(retention);
        if (PollStamp() is { } stamp)
            return stamp;
        if (IsDue && !_compactor.IsScanning)
            return PollSnapshot();
        return _compactor.HasWork && (!IsPinned || _compactor.IsScanning) ? _compactor.Poll(Older, () => !IsPinned) : null;
    }

    // Stamp the folder first, so that an older release refuses it rather than misread a newer checkpoint.
    private DiskJob? PollStamp() => journal.Version.Number > _stampedVersion ? BeginStamp(journal.Version.Number) : null;

    private DiskJob BeginStamp(int version) => new(() => store.StampFolder(version, _isNewFolder), () => _stampedVersion = version);

    private IDiskJob? PollSnapshot()
    {
        CheckpointNeeds needs = journal.Needs();
        Snapshot? snapshot = null;
        return journal.PollStateRead(() => snapshot = Snapshot.Take(journal.State, needs), () =>
        {
            _unsaved = (snapshot!, journal.ReplayBytes);
            _wantsSpace = false;
        });
    }

    private DiskJob BeginSave(ILogRetention retention)
    {
        (Snapshot snapshot, long replayBytes) = _unsaved!.Value;
        _unsaved = null;
        IDiskJob indexSync = journal.Logs.Index.BeginSync(withMark: true);
        return new DiskJob(Save, Finish);

        void Save()
        {
            indexSync.Run();
            store.Save(snapshot);
        }

        void Finish()
        {
            indexSync.Complete();
            _compactor.HandleCheckpoint();
            Older = Newest;
            Newest = snapshot.Needs;
            _newestPath = store.LastGood;
            _newestSize = snapshot.Sections.Values.Sum(bytes => (long)bytes.Length);
            _replayBytesAtNewest = replayBytes;
            DeleteUnneeded(retention);
        }
    }

    private void DeleteUnneeded(ILogRetention retention)
    {
        if (Older is not { } older || IsPinned)
            return;

        journal.Logs.Index.DeleteBefore(older.Index.From, keep: older.Index.Includes);
        journal.Logs.DeleteRetired(older);
        foreach ((ulong origin, LogNeeds needs) in older.Logs)
            journal.Logs.Find(origin)?.Log.DeleteBefore(Math.Min(needs.From, retention.NeededFrom(origin)), keep: needs.Includes);
    }
}
