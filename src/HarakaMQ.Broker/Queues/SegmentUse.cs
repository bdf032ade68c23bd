using System.Runtime.InteropServices;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Queues;

/// <summary>Counts the references into each segment of a log. A segment with none can go, wherever in the log it is.</summary>
internal sealed class SegmentUse
{
    private readonly Dictionary<int, long> _references = [];

    public IReadOnlyDictionary<int, long> References => _references;

    public void Retain(long position, long count) =>
        CollectionsMarshal.GetValueRefOrAddDefault(_references, LogFormat.SegmentOf(position), out _) += count;

    public void Release(long position, long count)
    {
        int segment = LogFormat.SegmentOf(position);
        if ((_references[segment] -= count) == 0)
            _references.Remove(segment);
    }
}
