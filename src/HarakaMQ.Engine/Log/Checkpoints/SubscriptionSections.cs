using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The <see cref="SnapshotSections"/> on limits, groups and histories. They are empty at version 1.</summary>
internal static class SubscriptionSections
{
    public static IEnumerable<SmartQueue> QueuesWithLimits(BrokerState state) =>
        state.Queues.Values.Where(queue => queue.Limits != QueueLimits.None || queue.UnusedSince != 0);

    public static void WriteLimits(ref MessagePackWriter writer, SmartQueue queue)
    {
        writer.Write(queue.Id);
        queue.Limits.Write(ref writer);
        writer.Write(queue.HasOperatorsLimits);
        writer.Write(queue.UnusedSince);
    }

    public static void ReadLimits(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        SmartQueue queue = state.Queues[reader.ReadInt64()];
        queue.Limits = QueueLimits.Read(ref reader);
        queue.HasOperatorsLimits = reader.ReadBoolean();
        queue.UnusedSince = reader.ReadInt64();
    }

    public static IEnumerable<SmartQueue> Groups(BrokerState state) => state.Groups.Values.Where(queue => queue.Group is not null);

    public static void WriteGroup(ref MessagePackWriter writer, SmartQueue queue)
    {
        writer.Write(queue.Id);
        writer.Write((int)queue.Group!.Order);
        writer.Write(queue.Group.PausedUntil);
        foreach (Partition partition in queue.Group.Partitions)
            Write(ref writer, partition.Window, partition.Round.Since, partition.Round.Given);
    }

    public static void ReadGroup(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        SmartQueue queue = state.Queues[reader.ReadInt64()];
        queue.Group = new Group(queue, (OrderKey)reader.ReadInt32(), state.Context) { PausedUntil = reader.ReadInt64() };
        foreach (Partition partition in queue.Group.Partitions)
        {
            partition.Window = reader.ReadInt32();
            partition.Round = (reader.ReadInt64(), reader.ReadInt64());
        }
    }

    public static void WriteHistory(ref MessagePackWriter writer, SmartQueue queue)
    {
        History history = queue.History!;
        Write(ref writer, queue.Id, history.EndSpan, history.Bytes, history.StartDate, history.Replays.PausedUntil, history.Pages.Count);
        foreach (HistoryPage page in history.Pages.Items().Append(history.Open))
            Write(ref writer, page.FirstSpan, page.Messages, page.Bytes, page.FirstTime, page.LastTime, page.LatestDate);

        writer.Write(history.Replays.All.Count);
        foreach (Replay replay in history.Replays.All)
            Write(ref writer, replay.Queue.Id, replay.NextSpan, replay.EndSeen, replay.Since);
    }

    public static void ReadHistory(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        SmartQueue queue = state.Queues[reader.ReadInt64()];
        History history = queue.History = new History(queue, state.Context)
        {
            EndSpan = reader.ReadInt64(),
            Bytes = reader.ReadInt64(),
            StartDate = reader.ReadInt64(),
            Replays = { PausedUntil = reader.ReadInt64() },
        };
        for (int pages = reader.ReadInt32(); pages > 0; pages--)
            history.Pages.Add(ReadPage(ref reader));
        history.Open = ReadPage(ref reader);

        for (int replays = reader.ReadInt32(); replays > 0; replays--)
        {
            SmartQueue reading = state.Queues[reader.ReadInt64()];
            reading.Replaying = history;
            history.Replays.All.Add(
                new Replay(reading) { NextSpan = reader.ReadInt64(), EndSeen = reader.ReadInt64(), Since = reader.ReadInt64() });
        }
    }

    private static HistoryPage ReadPage(ref MessagePackReader reader) =>
        new(reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64());

    private static void Write(ref MessagePackWriter writer, params scoped ReadOnlySpan<long> numbers)
    {
        foreach (long number in numbers)
            writer.Write(number);
    }
}
