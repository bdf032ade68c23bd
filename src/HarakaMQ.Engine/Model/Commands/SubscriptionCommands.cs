using System.Globalization;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Makes, resumes and ends subscriptions and groups. Each returns null if it has nothing to say.</summary>
internal sealed class SubscriptionCommands(BrokerState state, TopologyCommands topology, ConsumerCommands consumers)
{
    // A run that has ended still gets its durable queue, but there is nobody left to consume it.
    public Reply? Apply(ClientRecord client, Subscribe command, bool isLive)
    {
        SubscriptionSettings settings = command.Settings ?? SubscriptionSettings.None;
        if ((Names.CheckFilter(command.Filter) ?? settings.Check()) is { } problem)
            return Reply.Refuse(ReplyCode.PreconditionFailed, problem);
        if (!isLive && !command.Durable)
            return null;
        if (isLive && ConsumerCommands.CheckRoom(client, command) is { } full)
            return full;

        SmartQueue? queue = command.Group is { } group ? state.Groups.GetValueOrDefault(Names.GroupPrefix + group)
            : command.Durable ? client.Subscriptions.GetValueOrDefault(command.Name)
            : null;
        Reply? reply = queue is null ? Add(client, command, settings, out queue) : Resume(queue, command, settings, isLive);
        if (reply is { IsRefusal: true })
            return reply;

        if (!queue.HasOperatorsLimits && queue.Limits != settings.Limits)
        {
            queue.Limits = settings.Limits;
            state.ScheduleDispatch(queue);
        }

        if (isLive)
            StartReader(client, command, queue);
        return reply;
    }

    public Reply? Apply(ClientRecord client, Unsubscribe command)
    {
        if (client.Subscriptions.TryGetValue(command.Filter, out SmartQueue? queue))
            state.RemoveQueue(queue, "its client unsubscribed");
        return null;
    }

    private Binding BindingOf(SmartQueue queue, Subscribe command) =>
        new(state.Exchanges[command.Settings?.Serves == true ? Names.RequestExchange : Names.TopicExchange], command.Filter, queue);

    private Reply? Add(ClientRecord client, Subscribe command, SubscriptionSettings settings, out SmartQueue queue)
    {
        queue = null!;
        History? history = null;
        Reply? refusal = client.Subscriptions.Count + client.ExclusiveQueues.Count >= Limits.MaxSubscriptionsPerClient
            ? Refusals.TooMany("subscriptions for one client", Limits.MaxSubscriptionsPerClient)
            : topology.CheckQueueRoom(client) ?? (settings.Since is null ? null : FindHistory(command.Filter, out history));
        if (refusal is not null)
            return refusal;

        bool isOwn = command.Group is null;
        string name = isOwn
            ? $"{client.Label}:{command.Name}" + (command.Durable ? "" : $":{command.Consumer}")
            : Names.GroupPrefix + command.Group;
        var lifetime = new QueueSettings(command.Durable, Exclusive: isOwn && !command.Durable, AutoDelete: !command.Durable);
        queue = state.AddQueue(new SmartQueue(state.NextQueueId(), name, lifetime, state.Context)
        {
            Account = client.Account,
            Owner = isOwn ? client : null,
            Filter = command.Filter,
        });
        queue.Group = isOwn ? null : new Group(queue, settings.Order, state.Context);
        if (history is not null)
            return BeginReplay(queue, history, settings.Since!.Value);

        state.Bind(BindingOf(queue, command));
        GiveRetained(queue, settings);
        return null;
    }

    private Reply? Resume(SmartQueue queue, Subscribe command, SubscriptionSettings settings, bool isLive)
    {
        Binding binding = BindingOf(queue, command);
        bool isChanged = queue.Filter != command.Filter || queue.Bindings.Any(other => other != binding)
            || (settings.Serves && queue.Replaying is not null);
        Reply? refusal = queue.Group is { } group ? CheckJoining(queue, group, isChanged, command.Durable, settings.Order) : null;
        if ((refusal ??= isChanged ? CheckChange(queue, binding) : null) is not null)
            return refusal;

        queue.Group?.Order = settings.Order;
        if (isChanged)
        {
            queue.Bindings.ToList().ForEach(state.Unbind);
            queue.Filter = command.Filter;
        }

        // It may also have been unbound for a narrower key, and this one covers it again.
        if (queue.Replaying is null)
            state.Bind(binding);
        if (queue.Replaying is null && (isChanged || (isLive && settings.RetainedAtEveryStart)))
            GiveRetained(queue, settings);
        return null;
    }

    // Readers that disagree would change the group under each other with every start.
    private static Reply? CheckJoining(SmartQueue queue, Group group, bool changesFilter, bool isDurable, OrderKey order)
    {
        string name = Names.Show(queue.Name.AsSpan(Names.GroupPrefix.Length));
        bool hasReaders = queue.Consumers.Count > 0;
        return queue.Consumers.Count >= Group.MaxReaders ? Refusals.TooMany("readers in one group", Group.MaxReaders)
            : isDurable != queue.Settings.Durable ? Reply.Refuse(
                ReplyCode.PreconditionFailed, $"the group '{name}' is {(isDurable ? "not " : "")}durable. Give the same Durable.")
            : changesFilter && hasReaders ? Reply.Refuse(
                ReplyCode.PreconditionFailed,
                $"the group '{name}' is reading '{Names.Show(queue.Filter)}'. Give the same filter, or stop all its readers first.")
            : order != group.Order && (hasReaders || Array.Exists(group.Partitions, partition => partition.IsBusy)) ? Reply.Refuse(
                ReplyCode.PreconditionFailed,
                $"the group '{name}' is ordered by {group.Order}. Give the same order, or drain it and stop all its readers first.")
            : null;
    }

    // Rights are checked for the new filter alone, so that must not open a backlog that the key could not have subscribed to.
    private static Reply? CheckChange(SmartQueue queue, Binding binding)
    {
        bool isWider = Rights.Covers(binding.Key, queue.Filter) && queue.Bindings.All(old => old.Exchange == binding.Exchange);
        bool isStillItsOwn = queue.Group is null && queue.Bindings.Count > 0;
        string? problem = queue.Replaying is not null ? "is still being given its history. Change its filter later."
            : queue.Ready + queue.Unacked == 0 || isWider || isStillItsOwn ? null
            : $"has messages of '{Names.Show(queue.Filter)}'. Read or purge those first, or give a filter that covers them.";
        return problem is null ? null : Reply.Refuse(ReplyCode.PreconditionFailed, $"'{Names.Show(queue.Name)}' {problem}");
    }

    private Reply? FindHistory(string filter, out History? history)
    {
        history = state.Histories.Where(queue => Rights.Covers(queue.Filter, filter)).MinBy(queue => queue.History!.StartDate)?.History;
        return history is null
            ? Reply.Refuse(
                ReplyCode.NotFound,
                $"no history covers '{Names.Show(filter)}', so it cannot start in the past. Have one kept with 'haraka history keep'.")
            : history.Replays.All.Count >= Replays.MaxCount ? Refusals.TooMany("subscriptions that are catching up", Replays.MaxCount)
            : null;
    }

    private Reply? BeginReplay(SmartQueue queue, History history, long since)
    {
        queue.Replaying = history;
        history.Replays.All.Add(new Replay(queue) { EndSeen = history.EndSpan, Since = since });
        state.ScheduleDispatch(history.Queue);
        if (since == SubscriptionSettings.Start || since >= history.StartDate)
            return null;

        DateTimeOffset start = Dates.FromMilliseconds(history.StartDate);
        string text = string.Create(
            CultureInfo.InvariantCulture,
            $"The history of '{Names.Show(history.Queue.Filter)}' begins at {start:u}, later than was asked for. It is given from there.");
        return new Reply(ReplyCode.Success, text, Consumers: 1);
    }

    private void GiveRetained(SmartQueue queue, SubscriptionSettings settings)
    {
        if (!settings.Serves)
            state.Retained.Matching(queue.Filter!).ForEach(value => queue.Enqueue(value, state.Time));
        state.ScheduleDispatch(queue);
    }

    private void StartReader(ClientRecord client, Subscribe command, SmartQueue queue)
    {
        if (queue.Group is null)
            queue.Consumers.ToList().ForEach(consumer => consumers.Release(consumer));
        consumers.NoteReader(client, queue);
        consumers.Start(
            new Consumer(client, command.Consumer, queue) { MaxMessages = Limits.PrefetchMessages, MaxBytes = Limits.PrefetchBytes });
    }
}
