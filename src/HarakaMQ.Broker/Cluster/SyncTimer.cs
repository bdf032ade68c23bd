using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Measures how long it takes this member's disk to sync all that has been written to its logs and its cuts.</summary>
internal sealed class SyncTimer(Journal journal, CutLog cuts)
{
    private readonly TimeSpan[] _samples = new TimeSpan[3];
    private readonly List<LogPosition> _awaited = [];
    private long _awaitedCuts;
    private Instant? _since;
    private int _next;

    /// <summary>How long the sync that is under way has taken so far.</summary>
    public TimeSpan Waiting { get; private set; }

    /// <summary>The median of the last three, which one stall does not raise.</summary>
    public TimeSpan Median { get; private set; }

    /// <summary>The slowest of the last three and the one under way.</summary>
    public TimeSpan Slowest => Durations.Max(Waiting, Durations.Max(_samples[0], Durations.Max(_samples[1], _samples[2])));

    public void Advance(Instant now)
    {
        if (_since is { } since && IsAwaitedSynced())
        {
            _samples[_next = (_next + 1) % _samples.Length] = now - since;
            TimeSpan longer = Durations.Max(_samples[0], _samples[1]);
            Median = Durations.Max(Durations.Min(_samples[0], _samples[1]), Durations.Min(longer, _samples[2]));
            _since = null;
        }

        if (_since is null && NoteUnsynced())
            _since = now;
        Waiting = now - (_since ?? now);
    }

    private bool NoteUnsynced()
    {
        _awaited.Clear();
        foreach (MemberLog member in journal.Logs.All)
        {
            if (member.Log.Synced < member.Log.End)
                _awaited.Add(new LogPosition(member.Origin, member.Log.End));
        }

        _awaitedCuts = cuts.Written;
        return _awaited.Count > 0 || !cuts.IsSynced(_awaitedCuts);
    }

    private bool IsAwaitedSynced()
    {
        foreach ((ulong origin, long end) in _awaited)
        {
            if (journal.Logs.Find(origin)?.Log.Synced < end)
                return false;
        }

        return cuts.IsSynced(_awaitedCuts);
    }
}
