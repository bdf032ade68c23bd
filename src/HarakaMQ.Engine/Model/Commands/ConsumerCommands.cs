using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Applies the commands that start, feed and stop consumers. Each returns null if it has nothing to say.</summary>
internal sealed class ConsumerCommands(BrokerState state, TopologyCommands topology)
{
    private const string LastConsumerLeft = "it ends with its last consumer";

    // A run that has ended still gets its durable queue, but there is nobody left to consume it.
    public Reply? Apply(ClientRecord client, Subscribe command, bool isLive)
    {
        if (Names.CheckFilter(command.Filter) is { } problem)
            return Reply.Refuse(ReplyCode.PreconditionFailed, problem);
        if (!isLive && !command.Durable)
            return null;
        if (isLive && CheckRoom(client, command) is { } refusal)
            return refusal;

        if (!command.Durable || !client.Subscriptions.TryGetValue(command.Filter, out SmartQueue? queue))
        {
            if (client.Subscriptions.Count + client.ExclusiveQueues.Count >= Limits.MaxSubscriptionsPerClient)
                return Refusals.TooMany("subscriptions for one client", Limits.MaxSubscriptionsPerClient);
            if (topology.CheckQueueRoom(client) is { } full)
                return full;
            queue = AddSubscription(client, command);
        }
        else if (queue.Bindings.Count == 0)
        {
            // It was unbound for a narrower key, and this one covers it again.
            state.Bind(new Binding(state.Exchanges[Names.TopicExchange], command.Filter, queue));
        }

        if (isLive)
        {
            queue.Consumers.ToList().ForEach(consumer => Release(consumer));
            Start(new Consumer(client, command.Consumer, queue) { MaxMessages = Limits.PrefetchMessages, MaxBytes = Limits.PrefetchBytes });
        }

        return null;
    }

    public Reply? Apply(ClientRecord client, Unsubscribe command)
    {
        if (client.Subscriptions.TryGetValue(command.Filter, out SmartQueue? queue))
            state.RemoveQueue(queue, "its client unsubscribed");
        return null;
    }

    public Reply? Apply(ClientRecord client, Consume command)
    {
        if ((topology.FindUsableQueue(client, command.Queue, out SmartQueue queue) ?? CheckRoom(client, command)) is { } refusal)
            return refusal;
        if (queue.Consumers is [var other, ..] && (other.Exclusive || command.Exclusive))
        {
            return Reply.Refuse(
                ReplyCode.AccessRefused, $"queue '{queue.Name}' in exclusive use. An exclusive consumer must be its only one.");
        }

        NoteReader(client, queue);
        Start(new Consumer(client, command.Consumer, queue)
        {
            MaxMessages = command.MaxMessages,
            MaxBytes = command.MaxBytes,
            Exclusive = command.Exclusive,
        });
        return null;
    }

    /// <summary>The part of a get that may wait for disk: it drops what has expired. False if it must be called again.</summary>
    public bool TryPrepare(ClientRecord client, Get command) =>
        (topology.FindUsableQueue(client, command.Queue, out SmartQueue queue) ?? CheckRoom(client, command)) is not null
        || queue.TryDropExpired(state.Time);

    /// <summary>Follows <see cref="TryPrepare"/>. The reply counts one consumer if a message is on its way, and otherwise none.</summary>
    public Reply Apply(ClientRecord client, Get command)
    {
        if ((topology.FindUsableQueue(client, command.Queue, out SmartQueue queue) ?? CheckRoom(client, command)) is { } refusal)
            return refusal;

        state.ScheduleDispatch(queue);
        if (queue.Ready == 0)
            return Reply.Success;

        NoteReader(client, queue);
        queue.Give(client.Consumers[command.Consumer] = new Consumer(client, command.Consumer, queue) { State = ConsumerState.Holding }, 1);
        return Reply.Success with { Messages = queue.Ready, Consumers = 1 };
    }

    public Reply? Apply(ClientRecord client, Cancel command)
    {
        if (client.Consumers.TryGetValue(command.Consumer, out Consumer? consumer))
            Stop(consumer, command.Handed, command.Releases, LastConsumerLeft);
        return null;
    }

    public void Apply(ClientRecord client, Settlement settlement, long number, int count)
    {
        // Parking moves a message to the client's own queue, and so is only for its own subscriptions.
        if (state.Queues.TryGetValue(settlement.Queue, out SmartQueue? queue)
            && (queue.Owner == client || (settlement.Disposition != Disposition.Park && client.ReadQueues.Contains(queue.Id))))
        {
            queue.Settle(client, number + settlement.OffsetLessNumber, count, settlement);
            state.ScheduleDispatch(queue);
        }
    }

    /// <summary>Ends a consumer without a cancel from its client, so that all it holds counts as delivered and is requeued.</summary>
    public void Release(Consumer consumer, string cause = LastConsumerLeft) => Stop(consumer, long.MaxValue, releases: true, cause);

    private static Reply? CheckRoom(ClientRecord client, ConsumerRequest request) =>
        client.Consumers.ContainsKey(request.Consumer) ? Reply.Refuse(ReplyCode.NotAllowed, "the consumer's id is in use.")
        : client.Consumers.Count >= Limits.MaxConsumersPerClient
            ? Refusals.TooMany("consumers and unacknowledged gets for one client", Limits.MaxConsumersPerClient)
        : null;

    private SmartQueue AddSubscription(ClientRecord client, Subscribe command)
    {
        string name = $"{client.Label}:{command.Filter}" + (command.Durable ? "" : $":{command.Consumer}");
        var settings = new QueueSettings(command.Durable, Exclusive: !command.Durable, AutoDelete: !command.Durable);
        SmartQueue queue = state.AddQueue(new SmartQueue(state.NextQueueId(), name, settings, state.Context)
        {
            Account = client.Account,
            Owner = client,
            Filter = command.Filter,
        });
        state.Bind(new Binding(state.Exchanges[Names.TopicExchange], command.Filter, queue));
        state.Retained.Matching(command.Filter).ForEach(value => queue.Enqueue(value, state.Time));
        state.ScheduleDispatch(queue);
        return queue;
    }

    private void NoteReader(ClientRecord client, SmartQueue queue)
    {
        if (queue.Owner is null && client.ReadQueues.Add(queue.Id) && client.ReadQueues.Count % 64 == 0)
            client.ReadQueues.RemoveWhere(id => !state.Queues.ContainsKey(id));
    }

    private void Start(Consumer consumer)
    {
        consumer.Client.Consumers.Add(consumer.Id, consumer);
        consumer.Queue!.Consumers.Add(consumer);
        state.ScheduleDispatch(consumer.Queue);
    }

    private void Stop(Consumer consumer, long handed, bool releases, string cause)
    {
        if (consumer is { Queue: { } queue, State: not ConsumerState.Gone })
        {
            bool wasActive = queue.Consumers.Remove(consumer);
            consumer.State = ConsumerState.Holding;
            queue.TakeBack(consumer, handed, releases);
            if (wasActive && queue is { Settings.AutoDelete: true, Consumers.Count: 0 })
                state.RemoveQueue(queue, cause);
            state.ScheduleDispatch(queue);
        }

        if (consumer.HeldMessages == 0)
            consumer.Leave();
    }
}
