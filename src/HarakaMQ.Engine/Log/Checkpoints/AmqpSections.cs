using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The <see cref="SnapshotSections"/> on RabbitMQ's extensions. They are empty at version 1.</summary>
internal static class AmqpSections
{
    public static IEnumerable<Exchange> ExchangesWithOptions(BrokerState state) =>
        state.Exchanges.Values.Where(exchange => exchange.Internal || exchange.Alternate is not null);

    public static void WriteOptions(ref MessagePackWriter writer, Exchange exchange)
    {
        writer.Write(exchange.Name);
        writer.Write(exchange.Internal);
        writer.Write(exchange.Alternate);
    }

    public static void ReadOptions(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        Exchange exchange = state.Exchanges[reader.ReadString()!];
        exchange.Internal = reader.ReadBoolean();
        exchange.Alternate = reader.ReadString();
    }

    public static IEnumerable<ExchangeBinding> ExchangeBindings(BrokerState state) =>
        state.Exchanges.Values.SelectMany(exchange => exchange.FromExchanges ?? []);

    public static void WriteExchangeBinding(ref MessagePackWriter writer, ExchangeBinding binding)
    {
        writer.Write(binding.Source.Name);
        writer.Write(binding.Key);
        writer.Write(binding.Destination.Name);
        BindingArguments.WriteOptional(ref writer, binding.Arguments);
    }

    public static void ReadExchangeBinding(ref MessagePackReader reader, BrokerState state, PackBuffer buffer) =>
        state.BindExchange(new ExchangeBinding(
            state.Exchanges[reader.ReadString()!], reader.ReadString()!, state.Exchanges[reader.ReadString()!],
            BindingArguments.ReadOptional(ref reader)));

    public static IEnumerable<Binding> BindingsWithArguments(BrokerState state) =>
        state.Exchanges.Values.SelectMany(exchange => exchange.ToQueues.All).Where(binding => binding.Arguments is not null);

    public static void WriteBinding(ref MessagePackWriter writer, Binding binding)
    {
        writer.Write(binding.Exchange.Name);
        writer.Write(binding.Key);
        writer.Write(binding.Queue.Id);
        BindingArguments.WriteOptional(ref writer, binding.Arguments);
    }

    public static Binding ReadBinding(ref MessagePackReader reader, BrokerState state) => new(
        state.Exchanges[reader.ReadString()!], reader.ReadString()!, state.Queues[reader.ReadInt64()],
        BindingArguments.ReadOptional(ref reader));

    public static IEnumerable<Consumer> ConsumersWithPriority(BrokerState state) =>
        state.Queues.Values.SelectMany(queue => queue.Consumers).Where(consumer => consumer.Priority != 0);

    public static void WritePriority(ref MessagePackWriter writer, Consumer consumer)
    {
        writer.Write(consumer.Client.Name);
        writer.Write(consumer.Id);
        writer.Write(consumer.Priority);
    }

    public static void ReadPriority(ref MessagePackReader reader, BrokerState state, PackBuffer buffer) =>
        state.Clients[reader.ReadString()!].Consumers[reader.ReadInt64()].Priority = reader.ReadInt32();

    public static IEnumerable<SharedPrefetch> Prefetches(BrokerState state) =>
        state.Clients.Values.Where(client => client.SharedPrefetches is not null).SelectMany(client => client.SharedPrefetches!.Values);

    public static void WritePrefetch(ref MessagePackWriter writer, SharedPrefetch shared)
    {
        writer.Write(shared.Consumers[0].Client.Name);
        writer.Write(shared.Channel);
        writer.Write(shared.MaxMessages);
        SnapshotSections.WriteList(ref writer, shared.Consumers, (ref to, consumer) => to.Write(consumer.Id));
    }

    public static void ReadPrefetch(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        ClientRecord client = state.Clients[reader.ReadString()!];
        var shared = new SharedPrefetch(reader.ReadInt64(), state) { MaxMessages = reader.ReadInt32() };
        (client.SharedPrefetches ??= []).Add(shared.Channel, shared);
        while (!reader.TryReadNil())
            shared.Add(client.Consumers[reader.ReadInt64()]);
    }
}
