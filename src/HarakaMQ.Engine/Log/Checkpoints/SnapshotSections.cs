using System.Buffers;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>
/// How each table of the state is stored: as a plain sequence of MessagePack values. A section refers only to earlier ones.
/// </summary>
internal static class SnapshotSections
{
    public static readonly Section[] All =
    [
        Section.Of("clients", state => state.Clients.Values, WriteClient, ReadClient, canonical: HashClient),
        Section.Of("exchanges", state => state.Exchanges.Values, WriteExchange, ReadExchange),
        Section.Of("queues", state => state.Queues.Values, WriteQueue, ReadQueue, canonical: HashQueue),
        Section.Of("consumers", AllConsumers, WriteConsumer, ReadConsumer),
        Section.Of("exchangeOptions", AmqpSections.ExchangesWithOptions, AmqpSections.WriteOptions, AmqpSections.ReadOptions),
        Section.Of("exchangeBindings", AmqpSections.ExchangeBindings, AmqpSections.WriteExchangeBinding, AmqpSections.ReadExchangeBinding),
        Section.Of("bindingArguments", AmqpSections.BindingsWithArguments, AmqpSections.WriteBinding,
            (ref from, state, _) => state.Bind(AmqpSections.ReadBinding(ref from, state))),
        Section.Of("priorities", AmqpSections.ConsumersWithPriority, AmqpSections.WritePriority, AmqpSections.ReadPriority),
        Section.Of("prefetches", AmqpSections.Prefetches, AmqpSections.WritePrefetch, AmqpSections.ReadPrefetch),
        Section.Of("limits", SubscriptionSections.QueuesWithLimits, SubscriptionSections.WriteLimits, SubscriptionSections.ReadLimits),
        Section.Of("groups", SubscriptionSections.Groups, SubscriptionSections.WriteGroup, SubscriptionSections.ReadGroup),
        Section.Of("histories", state => state.Histories, SubscriptionSections.WriteHistory, SubscriptionSections.ReadHistory),
        Section.Of("messages", MessageSection.Queues, MessageSection.Write, MessageSection.Read, canonical: MessageSection.Hash),
        Section.Of("retained", state => state.Retained.All, WriteRetained, ReadRetained),
        Section.Of("revoked", state => state.Revoked.Names, (ref to, key) => to.Write(key),
            (ref from, state, _) => state.Revoked.Names.Add(from.ReadString()!)),
        Section.Of("revokedIds", state => state.Revoked.Ids, KeySections.WriteRevokedId, KeySections.ReadRevokedId),
        Section.Of("contacts", KeySections.ClientsWithContact, KeySections.WriteContact, KeySections.ReadContact),
        Section.Of("binders", state => state.Binders.All, KeySections.WriteBinder, KeySections.ReadBinder),
        Section.Of("declarers", KeySections.QueuesWithDeclarer, KeySections.WriteDeclarer, KeySections.ReadDeclarer),
        Section.Of("mqtt", MqttSections.ClientsWithSession, MqttSections.WriteSession, MqttSections.ReadSession),
        Section.Of("users", state => state.Users, MqttSections.WriteUser, MqttSections.ReadUser),
        Section.Of("links", state => state.Links, LinkSection.Write, LinkSection.Read),
        Section.Of("throttled", state => state.Clients.Values.Where(client => client.ThrottledAt != 0), WriteThrottle, ReadThrottle),
        Section.Of<double>(
            "neighbours", state => state.Version.IndexesBundles && state.Retained.Messages > 0 ? [state.Retained.NeighbourBytes] : [],
            (ref to, bytes) => to.Write(bytes), (ref from, state, _) => state.Retained.NeighbourBytes = from.ReadDouble(),
            canonical: (ref _, _) => { }),
    ];

    // A result is stored as the native protocol sent it in release 1: an array that begins with this kind.
    private const int ResultKind = 2;

    private static readonly StreamKind[] Streams = [StreamKind.Control, StreamKind.Publishes];

    public delegate void Writer<in T>(ref MessagePackWriter writer, T item);

    public delegate void Reader(ref MessagePackReader reader, BrokerState state, PackBuffer buffer);

    // Active consumers come first and in round-robin order, because a restore rebuilds each queue's rotation from this order.
    private static IEnumerable<Consumer> AllConsumers(BrokerState state) => state.Queues.Values.SelectMany(queue => queue.Consumers).Concat(
        state.Clients.Values.SelectMany(client => client.Consumers.Values).Where(consumer => consumer.State != ConsumerState.Active));

    public static void WriteList<T>(ref MessagePackWriter writer, IEnumerable<T> items, Writer<T> write)
    {
        foreach (T item in items)
            write(ref writer, item);
        writer.WriteNil();
    }

    private static void WriteClient(ref MessagePackWriter writer, ClientRecord client)
    {
        WriteClientFields(ref writer, client);
        PackBuffer? buffer = client.Results.Count > 0 ? new PackBuffer() : null;
        foreach (CommandResult result in client.Results)
        {
            MessagePackWriter nested = buffer!.Begin(1 + CommandResult.Fields);
            nested.Write(ResultKind);
            result.Write(ref nested);
            writer.Write(buffer.End(ref nested));
        }

        writer.WriteNil();
    }

    // The hash leaves out the replies' texts, which another release may word differently.
    private static void HashClient(ref MessagePackWriter writer, ClientRecord client)
    {
        WriteClientFields(ref writer, client);
        foreach (CommandResult result in client.Results)
            (result with { Reply = result.Reply with { Text = "" } }).Write(ref writer);
    }

    private static void WriteClientFields(ref MessagePackWriter writer, ClientRecord client)
    {
        writer.Write(client.Name);
        writer.Write(client.Run);
        writer.Write(client.Host);
        writer.Write(client.Attempt);
        writer.Write(client.ArrivedAt);
        writer.Write(client.PresentRun);
        ConnectRecord.WriteAddress(ref writer, client.Address);
        writer.Write(client.LeaseSeconds);
        writer.Write(client.LastSeen);
        writer.Write(client.ResetAt);
        writer.Write(client.LeaseExpiredAt);
        writer.Write(client.IsGoneForGood);
        if (client.Will is { } will)
            will.Write(ref writer);
        else
            writer.WriteNil();

        WriteList(ref writer, client.SupersededRuns, (ref to, run) => to.Write(run));
        foreach (StreamKind stream in Streams)
        {
            WriteList(ref writer, client.Receiver(stream).Runs, (ref to, run) =>
            {
                to.Write(run.Run);
                to.Write(run.Applied);
            });
        }

        WriteList(ref writer, client.ReadQueues.Order(), (ref to, queue) => to.Write(queue));
    }

    private static void ReadClient(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        var client = new ClientRecord(reader.ReadString()!)
        {
            Run = reader.ReadUInt64(),
            Host = reader.ReadUInt64(),
            Attempt = reader.ReadInt64(),
            ArrivedAt = reader.ReadInt64(),
            PresentRun = reader.ReadUInt64(),
            Address = ConnectRecord.ReadAddress(ref reader),
            LeaseSeconds = reader.ReadInt32(),
            LastSeen = reader.ReadInt64(),
            ResetAt = reader.ReadInt64(),
            LeaseExpiredAt = reader.ReadInt64(),
            IsGoneForGood = reader.ReadBoolean(),
            Will = reader.TryReadNil() ? null : MessageSpan.Read(ref reader),
        };
        while (!reader.TryReadNil())
            client.SupersededRuns.Add(reader.ReadUInt64());
        foreach (StreamKind stream in Streams)
        {
            while (!reader.TryReadNil())
                client.Receiver(stream).Remember(new RunCount(reader.ReadUInt64(), reader.ReadInt64()));
        }

        while (!reader.TryReadNil())
            client.ReadQueues.Add(reader.ReadInt64());
        while (!reader.TryReadNil())
        {
            MessagePackReader nested = buffer.Open(reader.ReadBytes()!.Value.FirstSpan, out _);
            nested.ReadInt32();
            client.AddResult(CommandResult.Read(ref nested));
        }

        state.AddClient(client);
    }

    private static void WriteExchange(ref MessagePackWriter writer, Exchange exchange)
    {
        writer.Write(exchange.Name);
        writer.Write((int)exchange.Kind);
        writer.Write(exchange.Durable);
        writer.Write(exchange.AutoDelete);
        writer.Write(exchange.Account);
    }

    private static void ReadExchange(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        var exchange = new Exchange(reader.ReadString()!, (ExchangeKind)reader.ReadInt32(), reader.ReadBoolean(), reader.ReadBoolean())
        {
            Account = reader.ReadString(),
        };
        state.AddExchange(exchange);
    }

    private static void WriteQueue(ref MessagePackWriter writer, SmartQueue queue) => WriteQueue(ref writer, queue, queue.Bindings);

    private static void HashQueue(ref MessagePackWriter writer, SmartQueue queue) => WriteQueue(
        ref writer,
        queue,
        queue.Bindings.OrderBy(it => it.Exchange.Name, StringComparer.Ordinal).ThenBy(it => it.Key, StringComparer.Ordinal));

    private static void WriteQueue(ref MessagePackWriter writer, SmartQueue queue, IEnumerable<Binding> bindings)
    {
        writer.Write(queue.Id);
        writer.Write(queue.Name);
        queue.Settings.Write(ref writer);
        writer.Write(queue.Owner?.Name);
        writer.Write(queue.Filter);
        writer.Write(queue.Account);
        writer.Write(queue.NextOffset);
        WriteList(ref writer, bindings.Where(binding => binding.Arguments is null), (ref to, binding) =>
        {
            to.Write(binding.Exchange.Name);
            to.Write(binding.Key);
        });
    }

    private static void ReadQueue(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        SmartQueue queue = state.AddQueue(
            new SmartQueue(reader.ReadInt64(), reader.ReadString()!, QueueSettings.Read(buffer, ref reader), state.Context)
            {
                Owner = reader.ReadString() is { } owner ? state.Clients[owner] : null,
                Filter = reader.ReadString(),
                Account = reader.ReadString()!,
                NextOffset = reader.ReadInt64(),
            });
        while (!reader.TryReadNil())
            state.Bind(new Binding(state.Exchanges[reader.ReadString()!], reader.ReadString()!, queue));
    }

    private static void WriteConsumer(ref MessagePackWriter writer, Consumer consumer)
    {
        writer.Write(consumer.Client.Name);
        writer.Write(consumer.Id);
        writer.Write(consumer.Queue?.Id ?? 0);
        writer.Write((int)consumer.State);
        writer.Write(consumer.MaxMessages);
        writer.Write(consumer.MaxBytes);
        writer.Write(consumer.Exclusive);
        writer.Write(consumer.Sequence);
    }

    private static void ReadConsumer(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        var consumer = new Consumer(
            state.Clients[reader.ReadString()!], reader.ReadInt64(), state.Queues.GetValueOrDefault(reader.ReadInt64()))
        {
            State = (ConsumerState)reader.ReadInt32(),
            MaxMessages = reader.ReadInt32(),
            MaxBytes = reader.ReadInt32(),
            Exclusive = reader.ReadBoolean(),
            Sequence = reader.ReadInt64(),
        };
        consumer.Client.Consumers.Add(consumer.Id, consumer);
        if (consumer.State == ConsumerState.Active)
            consumer.Queue!.Consumers.Add(consumer);
    }

    private static void WriteRetained(ref MessagePackWriter writer, KeyValuePair<string, RetainedValue> retained)
    {
        writer.Write(retained.Key);
        retained.Value.Span.Write(ref writer);
        writer.Write(retained.Value.SetAt);
    }

    private static void ReadRetained(ref MessagePackReader reader, BrokerState state, PackBuffer buffer) =>
        state.Retained.Restore(reader.ReadString()!, new RetainedValue(MessageSpan.Read(ref reader), reader.ReadInt64()));

    private static void WriteThrottle(ref MessagePackWriter writer, ClientRecord client)
    {
        writer.Write(client.Name);
        writer.Write(client.ThrottledAt);
    }

    private static void ReadThrottle(ref MessagePackReader reader, BrokerState state, PackBuffer buffer) =>
        state.Clients[reader.ReadString()!].ThrottledAt = reader.ReadInt64();

    public sealed record Section(
        string Name,
        Func<BrokerState, ArrayBufferWriter<byte>, byte[]> Pack,
        Func<BrokerState, ArrayBufferWriter<byte>, ulong> Hash,
        Reader Read)
    {
        /// <summary><paramref name="canonical"/> writes an item for its hash, if the stored form may differ between members.</summary>
        public static Section Of<T>(
            string name, Func<BrokerState, IEnumerable<T>> items, Writer<T> write, Reader read, Writer<T>? canonical = null) => new(
            name,
            (state, bytes) =>
            {
                bytes.ResetWrittenCount();
                var writer = new MessagePackWriter(bytes);
                foreach (T item in items(state))
                    write(ref writer, item);
                writer.Flush();
                return bytes.WrittenSpan.ToArray();
            },
            (state, scratch) => StateHash.Sum(items(state), canonical ?? write, scratch),
            read);

        public void Unpack(byte[] bytes, BrokerState state)
        {
            var buffer = new PackBuffer();
            try
            {
                for (var reader = new MessagePackReader(bytes); !reader.End;)
                    Read(ref reader, state, buffer);
            }
            catch (Exception error) when (error is not (IOException or OutOfMemoryException) || PackBuffer.IsMalformed(error))
            {
                // The file passed its checksum, so a missing or repeated name is not looked for: it fails where it is used.
                throw new IOException($"The checkpoint's table '{Name}' is malformed. Restore a backup, or remove that checkpoint.", error);
            }
        }
    }
}
