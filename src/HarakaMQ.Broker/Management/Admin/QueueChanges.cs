using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Plans what deletes or moves messages: purges, deletes, redrives, and forgetting a client.</summary>
internal static class QueueChanges
{
    private const int MaxNamesakesShown = 4;

    /// <summary>Finds the one queue of a name, or says why there is none.</summary>
    public static string? Find(IStateView state, string name, long id, out IQueueView queue)
    {
        IQueueView[] named = [.. state.Queues.Where(queue => queue.Name == name && (id == 0 || queue.Id == id))];
        queue = named.FirstOrDefault()!;
        IEnumerable<string> choices = named.Take(MaxNamesakesShown).Select(
            queue => $"{queue.Id} for {(queue.Filter is null ? "the queue" : $"the subscription to '{Names.Show(queue.Filter)}'")}");
        return named.Length switch
        {
            0 when id != 0 => $"there is no queue '{Names.Show(name)}' with the id {id}. Leave out --queue-id to be shown the choices.",
            0 => $"there is no queue '{Names.Show(name)}'. 'haraka queue list' shows the names.",
            1 => null,
            _ => $"{named.Length} queues are named '{Names.Show(name)}'. Add --queue-id with {string.Join(", or ", choices)}.",
        };
    }

    /// <summary>Clearing a history under a replay would leave a gap in that subscription.</summary>
    public static string? CheckNoReplay(IQueueView queue) =>
        queue.Replays == 0 ? null : $"{queue.Replays} subscription(s) are still being given this history. Try again in a moment.";

    public static Plan PlanClearing(BrokerView view, QueueChange change)
    {
        string name = Names.Show(change.Name);
        if ((Find(view.State, change.Name, change.Id, out IQueueView queue) ?? CheckNoReplay(queue)) is { } problem)
            return Plan.Refuse(problem);

        // What is published until the link makes it again would be confirmed, and never cross.
        if (change.IsDelete && view.Uplink is not null && queue == UplinkReport.FindBacklog(view.State))
            return Plan.Refuse("that is the backlog of this broker's uplink. Purge it instead, or remove the setting Uplink first.");

        return new Plan(change.IsDelete ? RecordKind.Delete : RecordKind.Purge, Describe) { Queue = queue.Id };

        AdminReply Describe(long? discarded) => discarded is null ? NotCleared(queue, name) : new AdminReply(change.IsDelete
            ? $"Deleted '{name}' and its {discarded} message(s)."
                + (queue.Kind is QueueKind.Named or QueueKind.History
                    ? ""
                    : " If its client comes back or is still there, it is warned and subscribes anew.")
            : $"Purged {discarded} message(s) from '{name}'."
                + (queue.Unacked == 0 ? "" : $" {queue.Unacked} that consumers hold are left."));
    }

    /// <summary>The name is that of a queue of parked messages, or of the one subscription whose messages are to return.</summary>
    public static Plan PlanRedrive(BrokerView view, AdminCommand command)
    {
        if (Find(view.State, command.Name, command.Id, out IQueueView queue) is { } problem)
            return Plan.Refuse(problem);

        string name = Names.Show(command.Name);
        if (queue.Filter is null && !QueueReport.IsParked(queue))
            return Plan.Refuse($"'{name}' is neither a subscription nor a queue of parked messages, which is named parked.CLIENT.");
        if ((queue.Filter is null ? queue : QueueReport.ParkedOf(queue, view.State)) is not { } parked)
            return new AdminReply($"Nothing is parked for '{name}'.");

        bool IsGroupOf(IQueueView it) => it.Kind == QueueKind.Group && Names.ParkedQueue(it.Name) == parked.Name;
        if (view.State.Queues.FirstOrDefault(IsGroupOf) is { } group && queue.Owner is null)
            return new Plan(RecordKind.Redrive, Describe) { Queue = group.Id };

        IClientView[] clients = queue.Owner is { } owner ? [owner] : [.. view.State.Clients.Where(ParksHere)];
        if (clients is not [var client])
        {
            return Plan.Refuse(clients.Length == 0
                ? $"the client or group that parked in '{name}' is gone. Read the messages from that queue, or purge it."
                : $"{clients.Length} clients park in '{name}'. Give the name of a subscription instead.");
        }

        return new Plan(RecordKind.Redrive, Describe) { Client = client.Name, Queue = queue.Filter is null ? 0 : queue.Id };

        // The first test spares a fleet's clients a string each.
        bool ParksHere(IClientView it) => it.Name[0] == parked.Name.ElementAtOrDefault(Names.ParkedPrefix.Length)
            && Names.ParkedQueue(it.Label) == parked.Name;

        AdminReply Describe(long? returned) => returned is null ? TooLate(name) : new AdminReply(
            $"Returned {returned} message(s) to the subscription that parked each."
            + (parked.Ready + parked.Unacked is > 0 and var left
                ? $" {left} are in '{Names.Show(parked.Name)}' now. A message stays there if it is past its deadline, "
                    + "or if its subscription is gone or would drop its oldest to take it."
                : ""));
    }

    public static Plan PlanForget(BrokerView view, string label)
    {
        string name = Names.Show(label);
        IClientView[] named = [.. view.State.Clients.Where(client => client.Label == label)];
        if (named.Length == 0)
            return Plan.Refuse($"there is no client '{name}'. 'haraka client list' shows the names.");

        // A client from before the broker had a secret may have the label of one with a key. The one that is longer away goes first.
        IClientView forgotten = named.MinBy(client => client.LastHeard)!;
        int subscriptions = forgotten.SubscriptionCount;
        return new Plan(RecordKind.ForgetNow, Describe) { Client = forgotten.Name };

        AdminReply Describe(long? deleted) => deleted is null
            ? AdminReply.Refuse($"Nothing changed: '{name}' is sending just now, or the cluster took over a minute to agree.")
            : new AdminReply(
                $"Forgot '{name}', and deleted its {subscriptions} subscription(s) and their {deleted} message(s)."
                + (view.State.FindQueue(Names.ParkedQueue(label)) is { Ready: > 0 } parked
                    ? $" {parked.Ready} parked message(s) stay in '{Names.Show(parked.Name)}'."
                    : ""));
    }

    public static AdminReply NotCleared(IQueueView queue, string name) => queue.Kind == QueueKind.History
        ? AdminReply.Refuse($"Nothing changed: a replay of '{name}' has just begun, or the cluster took over a minute to agree. Try again.")
        : TooLate(name);

    public static AdminReply TooLate(string name) =>
        AdminReply.Refuse($"Nothing changed: '{name}' was deleted meanwhile, or the cluster took over a minute to agree. Try again.");
}
