using System.Globalization;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Plans the limits of queues, and the histories.</summary>
internal static class LimitChanges
{
    public static Plan PlanLimit(BrokerView view, AdminCommand command, QueueLimits limits)
    {
        string name = Names.Show(command.Name);
        if (QueueChanges.Find(view.State, command.Name, command.Id, out IQueueView queue) is { } problem)
            return Plan.Refuse(problem);
        if (queue.Kind == QueueKind.History || limits.KeepMs is not null)
            return Plan.Refuse("a history's limits are set with 'haraka history keep'.");

        return new Plan(RecordKind.Limit, done => done is null ? QueueChanges.TooLate(name) : new AdminReply(Describe()))
        {
            Queue = queue.Id,
            Limits = limits,
        };

        string Describe() => limits == QueueLimits.None
            ? $"'{name}' has no limit now. Its subscriber may set its own."
            : $"'{name}' " + string.Join(", and ", new[]
            {
                limits.MaxBytes is null ? null : $"{(limits.DropsOldest ? "drops its oldest" : "holds its publishers")} at {Size(limits)}",
                limits.UnusedMs is { } unused ? $"is deleted after {Time(unused)} without a consumer" : null,
            }.OfType<string>()) + ".";
    }

    public static Plan PlanKeep(BrokerView view, string filter, QueueLimits asked)
    {
        if ((Names.CheckFilter(filter) ?? (asked.KeepMs is null ? "a history needs a time." : null)) is { } problem)
            return Plan.Refuse(problem);

        IQueueView? known = Find(view, filter);
        if (known is null && view.State.Histories.Count >= Limits.MaxHistories)
            return Plan.Refuse($"there are {Limits.MaxHistories} histories already. Drop some, or keep fewer and wider ones.");

        // Without a size it would fill its share of the disk, and then hold its publishers back.
        long disk = Math.Min(view.Options.MaxDiskBytes - view.Engine.LogBytes, view.Engine.FreeDiskBytes) + view.Engine.LogBytes;
        long maxBytes = asked.MaxBytes ?? known?.Limits.MaxBytes ?? Math.Max(QueueLimits.LeastBytes, disk / 4);
        var limits = new QueueLimits(maxBytes, DropsOldest: true, KeepMs: asked.KeepMs);
        string kept = $"Keeping '{Names.Show(filter)}' for {Time(limits.KeepMs!.Value)}, in up to {Size(limits)}."
            + (limits.MaxBytes > disk / 4 * 3 ? " That is more than its share of the disk, at which its publishers will wait." : "");
        return new Plan(RecordKind.KeepHistory, Describe) { Client = filter, Limits = limits };

        AdminReply Describe(long? done) => done is null ? QueueChanges.TooLate(Names.Show(filter)) : new AdminReply(
            Find(view, filter)?.Bytes > maxBytes
                ? $"{kept} It holds more until new messages have filled half of that, or until you purge or drop it."
                : kept);
    }

    public static Plan PlanDrop(BrokerView view, string filter)
    {
        string name = Names.Show(filter);
        if (Find(view, filter) is not { } history)
            return Plan.Refuse($"there is no history of '{name}'. 'haraka history list' shows the filters.");

        return QueueChanges.CheckNoReplay(history) is { } problem
            ? Plan.Refuse(problem)
            : new Plan(RecordKind.Delete, Describe) { Queue = history.Id };

        AdminReply Describe(long? count) => count is null
            ? QueueChanges.NotCleared(history, name)
            : new AdminReply($"Dropped the history of '{name}' and its {count} message(s).");
    }

    private static IQueueView? Find(BrokerView view, string filter) => view.State.Histories.FirstOrDefault(it => it.Filter == filter);

    private static string Size(QueueLimits limits) => string.Create(CultureInfo.InvariantCulture, $"{limits.MaxBytes:N0} bytes");

    private static string Time(long milliseconds) => Dates.Show(TimeSpan.FromMilliseconds(milliseconds));
}
