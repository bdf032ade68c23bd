namespace HarakaMQ.Engine.Model.State;

internal enum IncidentKind
{
    /// <summary>A client's commands did nothing.</summary>
    Refused,

    /// <summary>A caller was turned away for its key, or for having none.</summary>
    KeyRejected,

    /// <summary>A client began to wait for room.</summary>
    Blocked,

    /// <summary>Messages expired, were rejected or went over a limit, and no queue took them as dead letters.</summary>
    Dropped,

    /// <summary>Messages went with their queue, or were purged from it.</summary>
    Deleted,

    Parked,

    /// <summary>Messages matched no queue.</summary>
    Unrouted,

    /// <summary>A queue lost bindings that its key no longer covers.</summary>
    Unbound,

    /// <summary>A TCP connection was ended for breaking its protocol or a limit.</summary>
    Disconnected,
}

/// <summary>Something that an operator should hear of.</summary>
/// <param name="Kind">What happened.</param>
/// <param name="Subject">The client, queue or address. A client may have chosen it.</param>
/// <param name="Cause">Why. A client may have chosen parts of it.</param>
/// <param name="Count">To how many commands or messages.</param>
internal readonly record struct Incident(IncidentKind Kind, string Subject, string Cause, long Count);

/// <summary>Counts all incidents, and holds a few of each kind until they are logged. Only for watching: it is in no checkpoint.</summary>
internal sealed class Incidents
{
    public static readonly IncidentKind[] Kinds = Enum.GetValues<IncidentKind>();

    private const int MaxHeldPerKind = 16;

    private readonly long[] _totals = new long[Kinds.Length];
    private readonly List<Incident>[] _held = [.. Kinds.Select(_ => new List<Incident>())];

    /// <summary>The sum of the counts since the start.</summary>
    public long TotalOf(IncidentKind kind) => _totals[(int)kind];

    /// <summary>The ones that wait to be logged. The reader clears the list.</summary>
    public List<Incident> Held(IncidentKind kind) => _held[(int)kind];

    /// <summary>Incidents of one subject are added up under the first one's cause.</summary>
    public void Note(IncidentKind kind, ReadOnlySpan<char> subject, string cause, long count = 1)
    {
        if (count == 0)
            return;

        _totals[(int)kind] += count;
        List<Incident> held = Held(kind);
        for (int index = 0; index < held.Count; index++)
        {
            if (subject.SequenceEqual(held[index].Subject))
            {
                held[index] = held[index] with { Count = held[index].Count + count };
                return;
            }
        }

        if (held.Count < MaxHeldPerKind)
            held.Add(new Incident(kind, subject.ToString(), cause, count));
    }

    public void Clear()
    {
        Array.Clear(_totals);
        Array.ForEach(_held, held => held.Clear());
    }
}
