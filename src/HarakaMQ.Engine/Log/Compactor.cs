using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// Frees disk where a few waiting messages keep whole segments alive: runs a <see cref="LivenessScan"/>, waits until both checkpoints are
/// newer than the scan, and rewrites the segments that are mostly dead.
/// </summary>
internal sealed class Compactor(Journal journal, EngineOptions options)
{
    // Bounds a scan's memory, at 32 KiB a segment.
    private const int MaxSegmentsPerScan = 128;

    private readonly Queue<LiveRecords> _sparse = new();

    // Each old segment as of its last scan. It is worth another once half of its references have gone, or half of its bytes have expired.
    private Dictionary<(SegmentLog Log, int Number), (long References, long? HalfExpiresAt)> _lastScanned = [];
    private List<(SegmentLog Log, int Number, long References)> _due = [];
    private LivenessScan? _scan;
    private int _checkpointsOwed;

    public bool WantsCheckpoint => _sparse.Count > 0 && _checkpointsOwed > 0;

    public bool HasWork => IsScanning || _due.Count + _sparse.Count > 0;

    /// <summary>Whether a scan is between its two jobs. A checkpoint could then delete the pages that it has yet to read.</summary>
    public bool IsScanning => _scan is not null;

    /// <summary>The log time after which another scan may free a segment, as of the last sweep.</summary>
    public long? NextExpiry { get; private set; }

    public void HandleCheckpoint() => _checkpointsOwed = Math.Max(0, _checkpointsOwed - 1);

    /// <summary>Chooses the segments for the next scan.</summary>
    /// <param name="now">What the state refers to.</param>
    /// <param name="retention">What other members still read.</param>
    /// <param name="stateBytes">The size of a checkpoint.</param>
    public void FindCandidates(CheckpointNeeds now, ILogRetention retention, long stateBytes)
    {
        List<(SegmentLog Log, int Number, long References)> referenced = [.. Referenced(journal.Logs.Index, now.Index, long.MaxValue)];
        foreach (MemberLog member in journal.Logs.All)
        {
            if (now.Logs.TryGetValue(member.Origin, out LogNeeds? needs))
                referenced.AddRange(Referenced(member.Log, needs, retention.NeededFrom(member.Origin)));
        }

        long time = journal.State.Time;

        // A segment that is seen for the first time has no count yet and is skipped: it is probably being drained.
        _due = [.. referenced.Where(it => _lastScanned.TryGetValue((it.Log, it.Number), out (long References, long? HalfExpiresAt) last)
                && (2 * it.References <= last.References || last.HalfExpiresAt < time))
            .OrderBy(it => it.References / (double)it.Log.StoredBytesOf(it.Number))
            .Take(MaxSegmentsPerScan)];
        _lastScanned = referenced.Select(it => (it.Log, it.Number))
            .ToDictionary(key => key, key => _lastScanned.GetValueOrDefault(key, (long.MaxValue, null)));
        NextExpiry = _lastScanned.Values.Select(it => it.HalfExpiresAt).Where(at => at >= time).Min();

        // A scan reads the whole index and may cost two checkpoints, so it waits until there is more to gain than that.
        long cost = Math.Max(options.SegmentBytes, journal.Logs.Index.Bytes + (2 * stateBytes));
        bool isWorthScanning = _due.Count >= MaxSegmentsPerScan || _due.Sum(it => it.Log.StoredBytesOf(it.Number)) >= cost;
        if (_sparse.Count > 0 || !isWorthScanning)
            _due.Clear();
    }

    /// <summary>No checkpoint may be under way or begin before the job has ended.</summary>
    /// <param name="older">The older checkpoint.</param>
    /// <param name="mayReplace">Whether no other member is copying segments.</param>
    public IDiskJob? Poll(CheckpointNeeds? older, Func<bool> mayReplace)
    {
        if (_scan is { } scan)
            return new DiskJob(scan.ReadPages, () => FinishScan(scan));
        if (_due.Count > 0)
            return PollScan();

        while (_checkpointsOwed == 0 && _sparse.Count > 0)
        {
            LiveRecords segment = _sparse.Dequeue();
            if (IsStillNeeded(segment, older!))
                return segment.Log.BeginCompaction(segment.Number, segment.Includes, mayReplace);
        }

        return null;
    }

    // The old segments that the state still refers to, but for those that are too small to be worth compacting.
    private IEnumerable<(SegmentLog, int, long)> Referenced(SegmentLog log, LogNeeds needs, long before) =>
        needs.References
            .Where(use => use.Key < LogFormat.SegmentOf(Math.Min(before, needs.From)))
            .Where(use => log.StoredBytesOf(use.Key) > options.SegmentBytes / 64)
            .Select(use => (log, use.Key, use.Value));

    // Skip segments that the older checkpoint no longer needs: they may be deleted during compaction.
    private bool IsStillNeeded(LiveRecords segment, CheckpointNeeds older) =>
        segment.Log == journal.Logs.Index
            ? older.Index.Includes(segment.Number)
            : journal.Logs.All.Any(member => member.Log == segment.Log && older.Includes(member.Origin, segment.Number));

    private IDiskJob? PollScan()
    {
        var scan = new LivenessScan(
            journal.Logs, _due.Where(it => it.Log.EndOf(it.Number) is not null).Select(it => new LiveRecords(it.Log, it.Number)));
        return journal.PollStateRead(() => scan.ReadState(journal.State), () =>
        {
            _due.ForEach(it => _lastScanned[(it.Log, it.Number)] = (it.References, null));
            _due.Clear();
            _scan = scan;
        });
    }

    private void FinishScan(LivenessScan scan)
    {
        foreach (LiveRecords segment in scan.Segments)
        {
            if (_lastScanned.TryGetValue((segment.Log, segment.Number), out (long References, long? HalfExpiresAt) last))
                _lastScanned[(segment.Log, segment.Number)] = (last.References, segment.HalfExpiresAt);
            if (2 * segment.Bytes < segment.Log.StoredBytesOf(segment.Number))
                _sparse.Enqueue(segment);
        }

        _checkpointsOwed = 2;
        _scan = null;
    }
}
