using HarakaMQ.Broker.Queues;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Bundling;
using HarakaMQ.UdpTransport.GuaranteedDelivery;

namespace HarakaMQ.Broker.State;

/// <summary>Who has news because of the records applied. The reader clears it.</summary>
internal sealed class Effects
{
    /// <summary>Clients whose standing may have changed.</summary>
    public HashSet<ClientRecord> Clients { get; } = [];

    /// <summary>Consumers that were given messages.</summary>
    public HashSet<Consumer> Consumers { get; } = [];

    public void Clear()
    {
        Clients.Clear();
        Consumers.Clear();
    }
}

/// <summary>Applies committed records. Deterministic: the same records give the same state, on replay and on any broker.</summary>
internal sealed class StateMachine(BrokerState state)
{
    private readonly PackBuffer _recordBuffer = new();
    private readonly PackBuffer _commandBuffer = new();
    private readonly List<SmartQueue> _matches = [];

    public Effects Effects { get; } = new();

    public void Apply(long position, ReadOnlySpan<byte> payload)
    {
        LogRecord record = LogRecord.Read(_recordBuffer, payload);
        state.Time = Math.Max(state.Time, record.Stamp);
        if ((state.FindClient(record.Client) ?? Introduce(record)) is not { } client)
            return;

        client.LastSeen = state.Time;
        Effects.Clients.Add(client);
        switch (record.Kind)
        {
            case RecordKind.Hello:
                Greet(client, record.Arrival);
                break;
            case RecordKind.Bundle:
                ApplyBundle(client, position, record);
                break;
            case RecordKind.Lapse:
                RemoveConsumers(client);
                client.LapsedAt = state.Time;
                break;
            case RecordKind.Forget:
                RemoveConsumers(client);
                client.Subscriptions.Values.ToList().ForEach(state.RemoveQueue);
                state.Clients.Remove(client.Name);
                break;
        }
    }

    // Any other record for an unknown client was overtaken by its removal. It stays unconfirmed, and comes again after a hello.
    private ClientRecord? Introduce(in LogRecord record)
    {
        if (record.Kind != RecordKind.Hello)
            return null;

        var client = new ClientRecord(record.Client.ToString()) { Run = record.Arrival.Run, ResetAt = record.Arrival.WasKnown ? state.Time : 0 };
        return state.Clients[client.Name] = client;
    }

    private void Greet(ClientRecord client, Arrival arrival)
    {
        if (client.SupersededRuns.Contains(arrival.Run))
            return;

        if (arrival.Run != client.Run)
        {
            if (client.SupersededRuns.Count == ClientRecord.RememberedSupersededRuns)
                client.SupersededRuns.RemoveAt(0);
            client.SupersededRuns.Add(client.Run);
            (client.Run, client.ResetAt, client.LapsedAt) = (arrival.Run, 0, 0);
        }

        (client.Address, client.LeaseSeconds) = (arrival.Address, arrival.LeaseSeconds);
        if (!arrival.HasEarlierAcks)
            HandOverConsumers(client);
    }

    // Not before the earlier run's acks are in, or messages that it had handled would be given out again.
    private void HandOverConsumers(ClientRecord client)
    {
        if (client.ConsumerRun != client.Run)
            RemoveConsumers(client);
        client.ConsumerRun = client.Run;
    }

    private void RemoveConsumers(ClientRecord client) => client.Consumers.Values.ToList().ForEach(state.RemoveConsumer);

    private void ApplyBundle(ClientRecord client, long position, in LogRecord record)
    {
        BundleHeader header = record.Header;
        Admission admission = client.Receiver(record.Stream).Admit(header, record.Count);
        if (admission.WasForgotten && client.ResetAt == 0)
            client.ResetAt = state.Time;
        if (record.Stream == StreamKind.Control && header.Run == client.Run)
            HandOverConsumers(client);
        if (client.Refusals.Count > 0)
            ForgetSeenRefusals(client, record.Stream, header);

        var reader = new BundleReader(record.Bundle);
        long number = header.First;
        for (long repeats = admission.Repeats; reader.NextSeries();)
        {
            int skip = (int)Math.Min(repeats, reader.Remaining);
            int count = reader.Remaining - skip;
            reader.Skip(skip);
            (repeats, number) = (repeats - skip, number + skip);
            if (count == 0)
                continue;

            int start = reader.Offset;
            reader.Skip(count);
            var span = new MessageSpan(position, reader.SeriesOffset, skip, count, reader.Head.Length + reader.Offset - start);
            Command command = Command.Read(_commandBuffer, reader.Head);
            RefusalReason? refusal = record.Stream == StreamKind.Publishes
                ? Publish(command, span)
                : Control(client, header.Run, command, number, count);
            number += count;
            if (refusal is { } reason)
                client.Refusals.Add(new Refusal(record.Stream, header.Run, number - 1, count, reason));
        }
    }

    // A client moves on to another run only when it has seen the last one confirmed to its end.
    private static void ForgetSeenRefusals(ClientRecord client, StreamKind stream, BundleHeader header) =>
        client.Refusals.RemoveAll(refusal => refusal.Stream == stream && (refusal.Run != header.Run || refusal.Last <= header.Confirmed));

    private RefusalReason? Publish(in Command command, MessageSpan span)
    {
        if (command.Kind != CommandKind.Publish)
            return RefusalReason.UnknownCommand;
        if (Names.CheckTopic(command.Name) is not null)
            return RefusalReason.BadName;

        state.Topics.Match(command.Name, _matches);
        foreach (SmartQueue queue in _matches)
        {
            queue.Enqueue(span);
            Dispatch(queue);
        }

        _matches.Clear();
        return null;
    }

    // Every control command but an ack does the same however often it is repeated, so a series of them is applied once.
    private RefusalReason? Control(ClientRecord client, ulong run, in Command command, long number, int count)
    {
        switch (command.Kind)
        {
            case CommandKind.Ack:
                if (state.Queues.TryGetValue(command.Id, out SmartQueue? acked) && acked.Owner == client)
                {
                    acked.Acknowledge(number + command.OffsetLessNumber, count);
                    Dispatch(acked);
                }

                return null;
            case CommandKind.Subscribe:
                return Subscribe(client, consumes: run == client.Run, command);
            case CommandKind.Cancel:
                if (run == client.ConsumerRun && client.Consumers.TryGetValue(command.Id, out Consumer? consumer))
                    state.RemoveConsumer(consumer);
                return null;
            case CommandKind.Unsubscribe:
                if (client.Subscriptions.TryGetValue(command.Name.ToString(), out SmartQueue? queue))
                    state.RemoveQueue(queue);
                return null;
            default:
                return RefusalReason.UnknownCommand;
        }
    }

    // A run that has ended still gets its durable queue, but there is nobody left to consume it.
    private RefusalReason? Subscribe(ClientRecord client, bool consumes, in Command command)
    {
        if (Names.CheckFilter(command.Name) is not null)
            return RefusalReason.BadName;
        if (consumes ? client.Consumers.ContainsKey(command.Id) : !command.Durable)
            return null;

        string filter = command.Name.ToString();
        if (!command.Durable || !client.Subscriptions.TryGetValue(filter, out SmartQueue? queue))
        {
            if (client.QueueCount >= Limits.MaxSubscriptionsPerClient)
                return RefusalReason.TooManySubscriptions;

            // Ids follow log time, so an ack saved before the broker's folder was wiped cannot name a queue made after.
            state.LastQueueId = Math.Max(state.LastQueueId + 1, state.Time);
            queue = state.AddQueue(state.LastQueueId, client, filter, command.Durable);
        }

        if (consumes)
        {
            if (queue.Consumer is { } earlier)
                state.RemoveConsumer(earlier);
            BrokerState.AddConsumer(queue, command.Id);
            Dispatch(queue);
        }

        return null;
    }

    private void Dispatch(SmartQueue queue)
    {
        if (queue.Dispatch())
            Effects.Consumers.Add(queue.Consumer!);
    }
}
