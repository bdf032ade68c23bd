using System.Runtime.InteropServices;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol.Bundles;

namespace HarakaMQ.Engine.Log;

/// <param name="Offset">Where it starts in its bundle.</param>
/// <param name="Commands">How many commands come before it.</param>
internal readonly record struct SeriesStart(int Offset, int Commands);

/// <summary>
/// Where the series of the bundles that were read last begin. Without it, each of a group's partitions, and each subscriber of a few topics
/// among many, would walk the whole bundle for its few messages.
/// </summary>
internal sealed class SeriesIndex
{
    private const int Bundles = 128;
    private const int MaxKeptSeries = 1024;

    private readonly Dictionary<LogPosition, List<SeriesStart>> _byRecord = [];
    private readonly Queue<LogPosition> _order = new();
    private (LogPosition Record, List<SeriesStart> Starts) _large = (default, []);

    /// <summary>The series from the one at <paramref name="offset"/> on. Valid until the next call.</summary>
    public ReadOnlySpan<SeriesStart> From(LogPosition record, scoped ReadOnlySpan<byte> bundle, int offset)
    {
        List<SeriesStart> list = _large.Record == record ? _large.Starts : _byRecord.GetValueOrDefault(record) ?? Add(record, bundle);
        ReadOnlySpan<SeriesStart> starts = CollectionsMarshal.AsSpan(list);
        return offset == 0 ? starts : starts[starts.BinarySearch(new ByOffset(offset))..];
    }

    private List<SeriesStart> Add(LogPosition record, ReadOnlySpan<byte> bundle)
    {
        List<SeriesStart> starts = _order.Count == Bundles && _byRecord.Remove(_order.Dequeue(), out var oldest) ? oldest : [];
        starts.Clear();
        int commands = 0;
        for (var reader = new BundleReader(bundle); reader.NextSeries(); commands += reader.Remaining)
            starts.Add(new SeriesStart(reader.SeriesOffset, commands));

        if (starts.Count > MaxKeptSeries)
            return (_large = (record, starts)).Starts;
        _order.Enqueue(record);
        return _byRecord[record] = starts;
    }

    private readonly struct ByOffset(int offset) : IComparable<SeriesStart>
    {
        public int CompareTo(SeriesStart other) => offset.CompareTo(other.Offset);
    }
}
