using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Who has news because of the records applied. The reader clears it.</summary>
/// <param name="Clients">Those whose standing may have changed.</param>
/// <param name="Assignments">What consumers were given, in order.</param>
internal sealed record Effects(HashSet<ClientRecord> Clients, List<Assignment> Assignments)
{
    /// <summary>The hellos and bundles that did not count. They stay unconfirmed, and come again on a new session.</summary>
    public List<(string Client, LogPosition At)> Fenced { get; } = [];

    /// <summary>Those whose leases lapsed, and in which log.</summary>
    public List<(string Client, ulong Origin)> ExpiredLeases { get; } = [];

    /// <summary>The keys that were revoked or let in again.</summary>
    public List<string> Keys { get; } = [];

    /// <summary>Those that lost a subscription to an operator.</summary>
    public List<string> SubscriptionsDeleted { get; } = [];

    /// <summary>Operators' purges and deletes, with how many messages each discarded. Null if it did not count.</summary>
    public List<(LogPosition At, long? Discarded)> QueueChanges { get; } = [];

    public void Clear()
    {
        SubscriptionsDeleted.Clear();
        QueueChanges.Clear();
        Keys.Clear();
        Clients.Clear();
        Assignments.Clear();
        Fenced.Clear();
        ExpiredLeases.Clear();
    }
}
