using HarakaMQ.Broker.State;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>
/// Makes disk use follow live data where a few waiting messages pin whole segments: takes a census, waits until both checkpoints are
/// newer than it, and rewrites the segments that are mostly dead.
/// </summary>
internal sealed class Compactor(Journal journal, BrokerOptions options)
{
    // Bounds a census's memory, at 32 KiB a segment.
    private const int MaxSegmentsPerCensus = 128;

    private readonly Queue<LiveRecords> _sparse = new();

    // How many references each old segment had at its last census. It is worth another once half of them have gone.
    private Dictionary<(SegmentLog Log, int Number), long> _counted = [];
    private List<(SegmentLog Log, int Number, long References)> _due = [];
    private int _checkpointsOwed;

    public bool WantsCheckpoint => _sparse.Count > 0 && _checkpointsOwed > 0;

    public bool HasWork => _due.Count + _sparse.Count > 0;

    public void HandleCheckpoint() => _checkpointsOwed = Math.Max(0, _checkpointsOwed - 1);

    /// <param name="now">What the state refers to.</param>
    /// <param name="neededFrom">For each log, where other members still read it.</param>
    /// <param name="stateBytes">The size of a checkpoint.</param>
    public void Look(CheckpointNeeds now, Func<ulong, long> neededFrom, long stateBytes)
    {
        List<(SegmentLog Log, int Number, long References)> pinned = [.. Pinned(journal.Logs.Index, now.Index, long.MaxValue)];
        foreach (MemberLog member in journal.Logs.All)
        {
            if (now.Logs.TryGetValue(member.Origin, out LogNeeds? needs))
                pinned.AddRange(Pinned(member.Log, needs, neededFrom(member.Origin)));
        }

        // One that is seen for the first time is probably being drained.
        _due = [.. pinned.Where(it => 2 * it.References <= _counted.GetValueOrDefault((it.Log, it.Number)))
            .OrderBy(it => it.References / (double)it.Log.StoredBytesOf(it.Number))
            .Take(MaxSegmentsPerCensus)];
        _counted = pinned.Select(it => (it.Log, it.Number)).ToDictionary(key => key, key => _counted.GetValueOrDefault(key, long.MaxValue));

        // A census reads the whole index and may cost two checkpoints, so it waits until there is more to gain than that.
        long cost = Math.Max(options.SegmentBytes, journal.Logs.Index.Bytes + (2 * stateBytes));
        if (_sparse.Count > 0 || (_due.Count < MaxSegmentsPerCensus && _due.Sum(it => it.Log.StoredBytesOf(it.Number)) < cost))
            _due.Clear();
    }

    /// <summary>No checkpoint may be under way or begin before the job has ended.</summary>
    /// <param name="older">The older checkpoint.</param>
    /// <param name="mayReplace">Whether no other member is copying segments.</param>
    public IDiskJob? Poll(CheckpointNeeds? older, Func<bool> mayReplace)
    {
        if (_due.Count > 0)
            return BeginCensus();

        while (_checkpointsOwed == 0 && _sparse.Count > 0)
        {
            LiveRecords segment = _sparse.Dequeue();
            if (IsStillNeeded(segment, older!))
                return segment.Log.BeginCompaction(segment.Number, segment.Includes, mayReplace);
        }

        return null;
    }

    // A segment that is small already has nothing to give.
    private IEnumerable<(SegmentLog, int, long)> Pinned(SegmentLog log, LogNeeds needs, long before) =>
        needs.References
            .Where(use => use.Key < LogFormat.SegmentOf(Math.Min(before, needs.From)))
            .Where(use => log.StoredBytesOf(use.Key) > options.SegmentBytes / 64)
            .Select(use => (log, use.Key, use.Value));

    // One that is not could be deleted under the job.
    private bool IsStillNeeded(LiveRecords segment, CheckpointNeeds older) =>
        segment.Log == journal.Logs.Index
            ? older.Index.Includes(segment.Number)
            : journal.Logs.All.Any(member => member.Log == segment.Log && older.Includes(member.Origin, segment.Number));

    private CensusJob BeginCensus()
    {
        _due.ForEach(it => _counted[(it.Log, it.Number)] = it.References);
        var census = new LivenessScan(
            journal, _due.Where(it => it.Log.EndOf(it.Number) is not null).Select(it => new LiveRecords(it.Log, it.Number)));
        _due.Clear();
        return new CensusJob(this, census);
    }

    private sealed class CensusJob(Compactor owner, LivenessScan census) : IDiskJob
    {
        public void Run() => census.ReadPages();

        public void Complete()
        {
            foreach (LiveRecords segment in census.Segments.Where(it => it.Bytes > 0 && 2 * it.Bytes < it.Log.StoredBytesOf(it.Number)))
                owner._sparse.Enqueue(segment);
            owner._checkpointsOwed = 2;
        }
    }
}
