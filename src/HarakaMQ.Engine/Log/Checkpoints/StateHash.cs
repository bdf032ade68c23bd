using System.Buffers;
using System.IO.Hashing;
using HarakaMQ.Engine.Model.State;
using MessagePack;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>
/// A hash that is equal on all members that have applied the same cuts. It is a sum over what a checkpoint stores, so the order of a
/// table does not matter. It reads no file: the paged middle of a backlog counts by its length and the segments that it refers to.
/// </summary>
internal static class StateHash
{
    public static ulong Of(BrokerState state)
    {
        var scratch = new ArrayBufferWriter<byte>();
        ulong hash = Sum([state], WriteTotals, scratch) + Sum(state.Context.LogUse.All, WriteUse, scratch);
        foreach (SnapshotSections.Section section in SnapshotSections.All)
            hash = unchecked((hash * 31) + section.Hash(state, scratch));
        return hash;
    }

    public static ulong Sum<T>(IEnumerable<T> items, SnapshotSections.Writer<T> write, ArrayBufferWriter<byte> scratch)
    {
        ulong sum = 0;
        foreach (T item in items)
        {
            scratch.ResetWrittenCount();
            var writer = new MessagePackWriter(scratch);
            write(ref writer, item);
            writer.Flush();
            sum = unchecked(sum + XxHash64.HashToUInt64(scratch.WrittenSpan));
        }

        return sum;
    }

    private static void WriteTotals(ref MessagePackWriter writer, BrokerState state)
    {
        writer.Write(state.Version.Number);
        writer.Write(state.Time);
        writer.Write(state.LastQueueId);
        writer.Write(state.Context.Floor);
    }

    private static void WriteUse(ref MessagePackWriter writer, KeyValuePair<(ulong Origin, int Segment), long> use)
    {
        writer.Write(use.Key.Origin);
        writer.Write(use.Key.Segment);
        writer.Write(use.Value);
    }
}
