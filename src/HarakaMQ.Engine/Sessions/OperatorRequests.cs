using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Sessions;

/// <summary>An operator's record on its way through the log.</summary>
internal sealed class OperatorRequest(long position, Action applied)
{
    public long Position => position;

    public bool IsApplied { get; private set; }

    /// <summary>How many messages it deleted or moved. Null if what it named was gone, or it came too late to count.</summary>
    public long? Messages { get; set; }

    public void HandleApplied()
    {
        IsApplied = true;
        applied();
    }
}

/// <summary>Logs what operators ask for, and tells each when it has been applied. The caller has checked their rights.</summary>
internal sealed class OperatorRequests(Journal journal, Ingress ingress, IQuorum quorum)
{
    private const int MaxPending = 4096;

    private readonly Queue<OperatorRequest> _pending = new();

    /// <summary>False while so many are uncommitted that another must wait.</summary>
    public bool HasRoom => _pending.Count < MaxPending;

    /// <inheritdoc cref="VersionRaiser.IsDue"/>
    public bool IsRaiseDue(TimeSpan waited) => VersionRaiser.IsDue(journal, quorum, waited);

    public OperatorRequest Log(Instant now, in LogRecord record, Action applied)
    {
        var request = new OperatorRequest(ingress.Append(now, record with { Seen = journal.AppliedTime }), applied);
        _pending.Enqueue(request);
        return request;
    }

    public void HandleApplied(List<(LogPosition At, long? Messages)> outcomes)
    {
        foreach ((LogPosition at, long? messages) in outcomes)
            FindPending(at)?.Messages = messages;
        while (_pending.TryPeek(out OperatorRequest? request) && request.Position < journal.Applied)
            _pending.Dequeue().HandleApplied();
    }

    private OperatorRequest? FindPending(LogPosition at) =>
        at.Origin == journal.Self ? _pending.FirstOrDefault(request => request.Position == at.Position) : null;
}
