using System.Buffers;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using MessagePack;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>A copy of the state that shares nothing with it, so that it can be stored while the broker goes on.</summary>
/// <param name="Needs">Where replay starts, and which segments the state refers to.</param>
/// <param name="Time">The state's log time.</param>
/// <param name="LastQueueId">The highest queue id given out.</param>
/// <param name="Clients">Each client's record, as a sequence of MessagePack values.</param>
/// <param name="Queues">Each queue, likewise.</param>
internal sealed record Snapshot(CheckpointNeeds Needs, long Time, long LastQueueId, byte[] Clients, byte[] Queues)
{
    private static readonly StreamKind[] Streams = [StreamKind.Control, StreamKind.Publishes];

    private delegate void Writer<in T>(ref MessagePackWriter writer, T item);

    public static Snapshot Take(BrokerState state, long position) => new(
        new CheckpointNeeds(
            new LogNeeds(position, state.LogUse.References.ToDictionary()),
            new LogNeeds(state.Pages.Log.End, state.Pages.Use.References.ToDictionary())),
        state.Time,
        state.LastQueueId,
        Pack(state.Clients.Values, WriteClient),
        Pack(state.Queues.Values, WriteQueue));

    public void Restore(BrokerState state)
    {
        (state.Time, state.LastQueueId) = (Time, LastQueueId);
        foreach ((int segment, long count) in Needs.Log.References)
            state.LogUse.Retain(LogFormat.Position(segment, 0), count);
        foreach ((int segment, long count) in Needs.Index.References)
            state.Pages.Use.Retain(LogFormat.Position(segment, 0), count);
        for (var reader = new MessagePackReader(Clients); !reader.End;)
            ReadClient(ref reader, state);
        for (var reader = new MessagePackReader(Queues); !reader.End;)
            ReadQueue(ref reader, state);
    }

    private static byte[] Pack<T>(IEnumerable<T> items, Writer<T> write)
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        foreach (T item in items)
            write(ref writer, item);
        writer.Flush();
        return bytes.WrittenSpan.ToArray();
    }

    private static void WriteList<T>(ref MessagePackWriter writer, int count, IEnumerable<T> items, Writer<T> write)
    {
        writer.Write(count);
        foreach (T item in items)
            write(ref writer, item);
    }

    private static void WriteClient(ref MessagePackWriter writer, ClientRecord client)
    {
        writer.Write(client.Name);
        writer.Write(client.Run);
        writer.Write(client.ConsumerRun);
        LogRecord.WriteAddress(ref writer, client.Address);
        writer.Write(client.LeaseSeconds);
        writer.Write(client.LastSeen);
        writer.Write(client.ResetAt);
        writer.Write(client.LapsedAt);
        WriteList(ref writer, client.SupersededRuns.Count, client.SupersededRuns, (ref to, run) => to.Write(run));
        foreach (StreamKind stream in Streams)
        {
            IReadOnlyList<RunCount> runs = client.Receiver(stream).Runs;
            WriteList(ref writer, runs.Count, runs, (ref to, run) =>
            {
                to.Write(run.Run);
                to.Write(run.Applied);
            });
        }

        WriteList(ref writer, client.Refusals.Count, client.Refusals, (ref to, refusal) => to.Write(refusal.Write(new PackBuffer())));
    }

    private static void ReadClient(ref MessagePackReader reader, BrokerState state)
    {
        var client = new ClientRecord(reader.ReadString()!)
        {
            Run = reader.ReadUInt64(),
            ConsumerRun = reader.ReadUInt64(),
            Address = LogRecord.ReadAddress(ref reader),
            LeaseSeconds = reader.ReadInt32(),
            LastSeen = reader.ReadInt64(),
            ResetAt = reader.ReadInt64(),
            LapsedAt = reader.ReadInt64(),
        };
        for (int count = reader.ReadInt32(); count > 0; count--)
            client.SupersededRuns.Add(reader.ReadUInt64());
        foreach (StreamKind stream in Streams)
        {
            for (int count = reader.ReadInt32(); count > 0; count--)
                client.Receiver(stream).Remember(new RunCount(reader.ReadUInt64(), reader.ReadInt64()));
        }

        for (int count = reader.ReadInt32(); count > 0; count--)
            client.Refusals.Add((Refusal)SessionMessage.Read(new PackBuffer(), reader.ReadBytes()!.Value.FirstSpan)!);
        state.Clients.Add(client.Name, client);
    }

    private static void WriteQueue(ref MessagePackWriter writer, SmartQueue queue)
    {
        writer.Write(queue.Id);
        writer.Write(queue.Owner.Name);
        writer.Write(queue.Filter);
        writer.Write(queue.Durable);
        writer.Write(queue.NextOffset);
        if (queue.Consumer is { } consumer)
            writer.Write(consumer.Id);
        else
            writer.WriteNil();

        WriteList(ref writer, queue.Deliveries.Count, queue.Deliveries.Items(), (ref to, delivery) =>
        {
            to.Write(delivery.Offset);
            delivery.Span.Write(ref to);
            to.Write(delivery.DeliveryCount);
            to.Write(delivery.Holder is not null);
        });

        Backlog backlog = queue.Backlog;
        writer.Write(backlog.Count);
        WriteList(ref writer, backlog.Head.Count, backlog.Head.Items(), (ref to, span) => span.Write(ref to));
        WriteList(ref writer, backlog.Pages.Count, backlog.Pages.Items(), (ref to, page) => to.Write(page));
        WriteList(ref writer, backlog.Tail.Count, backlog.Tail.Items(), (ref to, span) => span.Write(ref to));
    }

    private static void ReadQueue(ref MessagePackReader reader, BrokerState state)
    {
        SmartQueue queue = state.AddQueue(reader.ReadInt64(), state.Clients[reader.ReadString()!], reader.ReadString()!, reader.ReadBoolean());
        queue.NextOffset = reader.ReadInt64();
        if (!reader.TryReadNil())
            BrokerState.AddConsumer(queue, reader.ReadInt64());
        for (int count = reader.ReadInt32(); count > 0; count--)
            queue.Track(new Delivery(reader.ReadInt64(), MessageSpan.Read(ref reader), reader.ReadInt32(), reader.ReadBoolean() ? queue.Consumer : null));

        queue.Backlog.Count = reader.ReadInt64();
        ReadSpans(ref reader, queue.Backlog.Head);
        for (int count = reader.ReadInt32(); count > 0; count--)
            queue.Backlog.Pages.Add(reader.ReadInt64());
        ReadSpans(ref reader, queue.Backlog.Tail);
    }

    private static void ReadSpans(ref MessagePackReader reader, Deque<MessageSpan> spans)
    {
        for (int count = reader.ReadInt32(); count > 0; count--)
            spans.Add(MessageSpan.Read(ref reader));
    }
}
