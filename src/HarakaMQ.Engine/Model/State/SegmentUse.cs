using System.Runtime.InteropServices;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Counts the references into each segment of the logs. A segment with none can go, wherever in its log it is.</summary>
internal sealed class SegmentUse
{
    private readonly Dictionary<(ulong Origin, int Segment), long> _references = [];

    public bool IsEmpty => _references.Count == 0;

    public IReadOnlyDictionary<(ulong Origin, int Segment), long> All => _references;

    /// <summary>A copy of the counts for one log, by segment.</summary>
    public Dictionary<int, long> In(ulong origin) =>
        _references.Where(use => use.Key.Origin == origin).ToDictionary(use => use.Key.Segment, use => use.Value);

    public void Restore(ulong origin, IReadOnlyDictionary<int, long> counts)
    {
        foreach ((int segment, long count) in counts)
            _references[(origin, segment)] = count;
    }

    public void Clear() => _references.Clear();

    public void Retain(LogPosition record, long count) =>
        CollectionsMarshal.GetValueRefOrAddDefault(_references, Key(record), out _) += count;

    public void Release(LogPosition record, long count)
    {
        long left = _references[Key(record)] -= count;
        Invariant.Assert(left >= 0, "Only references that were retained are released.");
        if (left == 0)
            _references.Remove(Key(record));
    }

    private static (ulong, int) Key(LogPosition record) => (record.Origin, LogFormat.SegmentOf(record.Position));
}
