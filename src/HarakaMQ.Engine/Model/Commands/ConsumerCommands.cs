using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Applies the commands that start, feed and stop consumers. Each returns null if it has nothing to say.</summary>
internal sealed class ConsumerCommands(BrokerState state, TopologyCommands topology)
{
    private const string LastConsumerLeft = "it ends with its last consumer";

    public Reply? Apply(ClientRecord client, Consume command)
    {
        if ((topology.FindUsableQueue(client, command.Queue, out SmartQueue queue) ?? CheckRoom(client, command)) is { } refusal)
            return refusal;
        if (queue.Consumers is [var other, ..] && (other.Exclusive || command.Exclusive))
        {
            return Reply.Refuse(
                ReplyCode.AccessRefused, $"queue '{queue.Name}' in exclusive use. An exclusive consumer must be its only one.");
        }

        SharedPrefetch? shared = command.Shared is null ? null : client.SharedPrefetches?.GetValueOrDefault(command.Shared.Channel);
        if (shared?.Consumers.Count >= SharedPrefetch.MaxConsumers)
            return Refusals.TooMany("consumers on one channel", SharedPrefetch.MaxConsumers);

        var consumer = new Consumer(client, command.Consumer, queue)
        {
            MaxMessages = command.MaxMessages,
            MaxBytes = command.MaxBytes,
            Exclusive = command.Exclusive,
            Priority = command.Priority,
        };
        if (shared is null && command.Shared is var (channel, maxMessages))
            (client.SharedPrefetches ??= [])[channel] = shared = new SharedPrefetch(channel, state) { MaxMessages = maxMessages };
        shared?.Add(consumer);
        NoteReader(client, queue);
        Start(consumer);
        return null;
    }

    public static Reply? Apply(ClientRecord client, SharePrefetch command)
    {
        SharedPrefetch? shared = client.SharedPrefetches?.GetValueOrDefault(command.Channel);
        shared?.MaxMessages = command.MaxMessages;
        shared?.Dispatch();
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

        topology.NoteUse(queue);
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
        // Parking moves a message to the client's own queue, or its group's, and so is only for those.
        bool isParking = settlement.Disposition == Disposition.Park;
        if (state.Queues.TryGetValue(settlement.Queue, out SmartQueue? queue)
            && (queue.Owner == client || ((!isParking || queue.Group is not null) && client.ReadQueues.Contains(queue.Id))))
        {
            queue.Settle(client, number + settlement.OffsetLessNumber, count, settlement);
            state.ScheduleDispatch(queue);
        }
    }

    /// <summary>Ends a consumer without a cancel from its client, so that all it holds counts as delivered and is requeued.</summary>
    public void Release(Consumer consumer, string cause = LastConsumerLeft) => Stop(consumer, long.MaxValue, releases: true, cause);

    /// <summary>Gives a consumer no more, and lets it keep what it holds.</summary>
    public void Pause(Consumer consumer) => Stop(consumer, long.MaxValue, releases: false, LastConsumerLeft);

    public static Reply? CheckRoom(ClientRecord client, ConsumerRequest request) =>
        client.Consumers.ContainsKey(request.Consumer) ? Reply.Refuse(ReplyCode.NotAllowed, "the consumer's id is in use.")
        : client.Consumers.Count >= Limits.MaxConsumersPerClient
            ? Refusals.TooMany("consumers and unacknowledged gets for one client", Limits.MaxConsumersPerClient)
        : null;

    public void NoteReader(ClientRecord client, SmartQueue queue)
    {
        if (queue.Owner is null && client.ReadQueues.Add(queue.Id) && client.ReadQueues.Count % 64 == 0)
            client.ReadQueues.RemoveWhere(id => !state.Queues.ContainsKey(id));
    }

    public void Start(Consumer consumer)
    {
        consumer.Client.Consumers.Add(consumer.Id, consumer);
        consumer.Queue!.AddConsumer(consumer);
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
