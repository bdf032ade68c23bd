using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using MessagePack;
using static HarakaMQ.Engine.Log.Checkpoints.SnapshotSections;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The one of the <see cref="SnapshotSections"/> that has each queue's deliveries and backlogs.</summary>
internal static class MessageSection
{
    // A repair may leave a history with pages that have no messages.
    public static IEnumerable<SmartQueue> Queues(BrokerState state) =>
        state.Queues.Values.Where(queue => queue.Ready + queue.Unacked + queue.Backlog.Pages.Count > 0);

    // Paging differs between members, so the hash covers only a backlog's first span. That is loaded unless a returned message or a
    // higher priority goes before it.
    public static void Hash(ref MessagePackWriter writer, SmartQueue queue)
    {
        WriteDeliveries(ref writer, queue);
        foreach (Backlog backlog in queue.Backlogs)
        {
            writer.Write(backlog.Count);
            if (queue is { Deliveries.Returned: 0, Priorities: null } && backlog.Oldest.Count > 0)
                backlog.Oldest.Write(ref writer);
        }
    }

    public static void Write(ref MessagePackWriter writer, SmartQueue queue)
    {
        WriteDeliveries(ref writer, queue);
        if (queue.Backlog.IsStoredAsLists)
            writer.Write(queue.NeighbourBytes);
        foreach (Backlog backlog in queue.Backlogs)
            WriteBacklog(ref writer, backlog);
    }

    public static void Read(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        SmartQueue queue = state.Queues[reader.ReadInt64()];
        while (!reader.TryReadNil())
        {
            var delivery = new Delivery(
                reader.ReadInt64(), MessageSpan.Read(ref reader), reader.ReadInt32(),
                reader.ReadString() is { } client ? state.Clients[client].Consumers[reader.ReadInt64()] : null, reader.ReadInt64());
            queue.Deliveries.Add(delivery with { Partition = queue.Group?.Partitions[reader.ReadInt32()] });
        }

        while (queue.Priorities is not null && !reader.TryReadNil())
            queue.Priorities.At(reader.ReadByte());
        queue.NeighbourBytes = queue.Backlog.IsStoredAsLists ? reader.ReadDouble() : 0;
        foreach (Backlog backlog in queue.Backlogs)
            ReadBacklog(ref reader, backlog);
    }

    private static void WriteDeliveries(ref MessagePackWriter writer, SmartQueue queue)
    {
        writer.Write(queue.Id);
        WriteList(ref writer, queue.Deliveries.Unsettled, (ref to, delivery) =>
        {
            to.Write(delivery.Offset);
            delivery.Span.Write(ref to);
            to.Write(delivery.DeliveryCount);
            to.Write(delivery.Holder?.Client.Name);
            if (delivery.Holder is { } holder)
                to.Write(holder.Id);
            to.Write(delivery.Sequence);
            if (delivery.Partition is { } partition)
                to.Write(partition.Index);
        });
        if (queue.Priorities is { } priorities)
            WriteList(ref writer, priorities.Levels.Keys, (ref to, level) => to.Write(level));
    }

    private static void WriteBacklog(ref MessagePackWriter writer, Backlog backlog)
    {
        writer.Write(backlog.Count);
        if (backlog.IsStoredAsLists)
        {
            writer.Write(backlog.IsMeasured);
            writer.Write(backlog.Bytes);
            writer.Write(SpanList.Of(backlog.Head).Encoded);
        }
        else
        {
            WriteList(ref writer, backlog.Head, (ref to, span) => span.Write(ref to));
        }

        WriteList(ref writer, backlog.Pages.Items(), (ref to, page) => to.Write(page));
        if (backlog.IsStoredAsLists)
            writer.Write(backlog.EncodedTail);
        else
            WriteList(ref writer, backlog.Tail, (ref to, span) => span.Write(ref to));
    }

    private static void ReadBacklog(ref MessagePackReader reader, Backlog backlog)
    {
        long count = reader.ReadInt64();
        backlog.IsMeasured = backlog.IsStoredAsLists && reader.ReadBoolean();
        long? bytes = backlog.IsStoredAsLists ? reader.ReadInt64() : null;
        SpanList head = ReadSpans(ref reader, backlog);
        while (!reader.TryReadNil())
            backlog.Pages.Add(reader.ReadInt64());
        backlog.Restore(head, ReadSpans(ref reader, backlog), count, bytes);
    }

    private static SpanList ReadSpans(ref MessagePackReader reader, Backlog backlog)
    {
        if (backlog.IsStoredAsLists)
            return SpanList.Decode(MessageSpan.ReadBytes(ref reader) ?? []);

        var spans = new SpanList();
        while (!reader.TryReadNil())
            spans.Add(MessageSpan.Read(ref reader));
        return spans;
    }
}
