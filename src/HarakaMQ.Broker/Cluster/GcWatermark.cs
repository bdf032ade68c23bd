using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;

namespace HarakaMQ.Broker.Cluster;

/// <summary>
/// Finds the log time up to which clients may be forgotten. A member whose state has passed that time marks a client's later hellos
/// as those of a known client, which are fenced once the client is forgotten. What it appended earlier must be committed first.
/// </summary>
internal sealed class GcWatermark(Journal journal, Peers peers)
{
    private Dictionary<ulong, Watermark> _marks = [];

    public long Find(ClusterConfig config)
    {
        _marks = config.Members.Where(member => member.Id != 0).ToDictionary(member => member.Id, member => Advance(member.Id));
        return _marks.Values.Min(mark => mark.Cleared);
    }

    private Watermark Advance(ulong member)
    {
        Watermark mark = _marks.GetValueOrDefault(member);
        if (journal.AppliedIn(member) < mark.End)
            return mark;

        (long end, long time) = member == journal.Self ? (journal.Log.End, journal.AppliedTime)
            : peers.FindUp(member)?.Pong is { } pong ? (pong.OwnEnd, pong.AppliedTime)
            : (mark.End, mark.Time);
        return new Watermark(end, time, Cleared: journal.AppliedIn(member) >= end ? time : mark.Time);
    }

    /// <summary>A member's log ended at <paramref name="End"/> when its state was at <paramref name="Time"/>.</summary>
    private readonly record struct Watermark(long End, long Time, long Cleared);
}
