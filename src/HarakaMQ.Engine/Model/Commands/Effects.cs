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

    /// <summary>Whether a key was revoked or allowed again.</summary>
    public bool HaveKeysChanged { get; set; }

    /// <summary>The runs that are about to lose their ids.</summary>
    public List<(string Client, ulong Run)> Handovers { get; } = [];

    /// <summary>The clients of which an operator deleted a subscription.</summary>
    public List<string> SubscriptionsDeleted { get; } = [];

    /// <summary>The records that an operator may wait for, with the messages that each deleted or moved; null for no effect.</summary>
    public List<(LogPosition At, long? Messages)> Outcomes { get; } = [];

    public void Clear()
    {
        SubscriptionsDeleted.Clear();
        Outcomes.Clear();
        HaveKeysChanged = false;
        Handovers.Clear();
        Clients.Clear();
        Assignments.Clear();
        Fenced.Clear();
        ExpiredLeases.Clear();
    }
}
