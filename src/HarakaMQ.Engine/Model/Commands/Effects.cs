using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>What the applied records mean for sessions and operators. The reader clears it.</summary>
/// <param name="Clients">The clients whose session status may have changed.</param>
/// <param name="Assignments">What consumers were given, in order.</param>
internal sealed record Effects(HashSet<ClientRecord> Clients, List<Assignment> Assignments)
{
    /// <summary>The hellos and bundles that had no effect. They stay unconfirmed, and come again on a new session.</summary>
    public List<(string Client, LogPosition At)> Fenced { get; } = [];

    /// <summary>The clients whose leases expired, each with the log that holds that record.</summary>
    public List<(string Client, ulong Origin)> ExpiredLeases { get; } = [];

    /// <summary>The keys that were revoked or allowed again.</summary>
    public List<string> Keys { get; } = [];

    /// <summary>The clients of which an operator deleted a subscription.</summary>
    public List<string> SubscriptionsDeleted { get; } = [];

    /// <summary>Operators' purges and deletes, with how many messages each discarded. Null if it had no effect.</summary>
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
