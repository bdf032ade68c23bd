namespace HarakaMQ.Protocol.Bundles;

/// <summary>How far one run of a stream has been applied.</summary>
internal readonly record struct RunCount(ulong Run, long Applied)
{
    /// <summary>A run's place in a list, or -1. It looks from the end, where the run in use is.</summary>
    public static int IndexOf(List<RunCount> runs, ulong run)
    {
        int index = runs.Count - 1;
        while (index >= 0 && runs[index].Run != run)
            index--;
        return index;
    }
}

/// <summary>What to do with a bundle.</summary>
/// <param name="Repeats">How many of its leading commands to pass over.</param>
/// <param name="WasForgotten">Whether the sender had seen more confirmed than the receiver remembers.</param>
internal readonly record struct Admission(long Repeats, bool WasForgotten);

/// <summary>The receiving end of one client's stream: lets each command through once, and only as the next of its run.</summary>
internal sealed class IdempotentReceiver
{
    // An outbox never goes back to a run that it has finished, so these are kept only for copies of a folder.
    public const int FinishedRuns = 7;

    private readonly List<RunCount> _runs = [];

    /// <summary>In the order in which they first came.</summary>
    public IReadOnlyList<RunCount> Runs => _runs;

    public long Applied(ulong run) => IndexOf(run) is >= 0 and var index ? _runs[index].Applied : 0;

    /// <summary>Whether <paramref name="run"/> came before <paramref name="other"/>, or is forgotten.</summary>
    public bool Precedes(ulong run, ulong other) => IndexOf(run) < IndexOf(other);

    public Admission Admit(BundleHeader header, long count)
    {
        long remembered = Applied(header.Run);
        long applied = Math.Max(remembered, header.Confirmed);

        // A bundle beyond a gap is passed over whole. It stays unconfirmed, so it will come again after what is missing.
        long repeats = header.First > applied + 1 ? count : Math.Min(count, applied + 1 - header.First);
        Remember(new RunCount(header.Run, applied + count - repeats));

        int finished = header.IsAhead ? _runs.Count - 1 - BundleHeader.MaxRunsAhead : IndexOf(header.Run);
        _runs.RemoveRange(0, Math.Max(0, finished - FinishedRuns));
        return new Admission(repeats, WasForgotten: applied > remembered && !header.HasDropped);
    }

    public void Remember(RunCount run)
    {
        if (IndexOf(run.Run) is >= 0 and var index)
            _runs[index] = run;
        else
            _runs.Add(run);
    }

    private int IndexOf(ulong run) => RunCount.IndexOf(_runs, run);
}
