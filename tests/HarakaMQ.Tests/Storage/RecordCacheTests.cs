using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Tests.Storage;

public sealed class RecordCacheTests : IDisposable
{
    private const int ChunkBytes = 1024;

    private readonly Disk _disk = new(new SeededRandom(1));
    private readonly RecordCache _cache = new(new CacheOptions(ChunkBytes, AppendedChunks: 2, LoadedChunks: 2)) { LoadsInline = false };
    private readonly SegmentLog _log;
    private readonly Dictionary<long, byte[]> _records = [];
    private int _loads;

    public RecordCacheTests()
    {
        _log = SegmentLog.Open(_disk, "log", new LogOptions(32 * ChunkBytes, Cache: _cache));
        var random = new Random(1);
        for (int number = 0; number < 500; number++)
        {
            byte[] payload = new byte[number % 50 == 1 ? random.Next(ChunkBytes - 10, 5 * ChunkBytes) : random.Next(1, 200)];
            random.NextBytes(payload);
            _records[_log.Append(payload)] = payload;
        }

        _log.SyncNow();
    }

    public void Dispose() => _log.Dispose();

    [Fact]
    public void The_latest_records_need_no_load_and_older_ones_are_read_ahead()
    {
        Assert.Equal(_records.Last().Value, Read(_records.Last().Key));
        Assert.Equal(0, _loads);

        Assert.All(_records, record => Assert.Equal(record.Value, Read(record.Key)));
        Assert.InRange(_loads, 1, _records.Count / 4);
    }

    [Fact]
    public void Parts_of_any_record_join_up_to_it() => Assert.All(_records, record =>
    {
        List<byte> bytes = [];
        int length = LogFormat.RecordHeaderBytes + record.Value.Length;
        while (bytes.Count < length)
        {
            if (_cache.FindPart(_log, record.Key, bytes.Count, null, out ReadOnlySpan<byte> part) == Lookup.Found)
                bytes.AddRange(part[..Math.Min(part.Length, Math.Min(700, length - bytes.Count))]);
            else
                _cache.PollLoad()!.RunInline();
        }

        Assert.True(LogFormat.IsRecord(record.Key, [.. bytes]));
    });

    [Fact]
    public void A_compacted_segment_gives_the_records_that_it_kept_and_no_others()
    {
        long[] positions = [.. _records.Keys.Where(position => LogFormat.SegmentOf(position) == 1)];
        HashSet<long> kept = [.. positions.Where((_, index) => index % 5 == 2 || index == 1)];
        _log.BeginCompaction(1, offset => kept.Contains(LogFormat.Position(1, offset)), () => true).RunInline();

        Assert.All(kept, position => Assert.Equal(_records[position], Read(position)));
        Assert.InRange(_loads, 1, kept.Count / 2);
        Assert.All(positions.Except(kept), position => Assert.Null(Read(position)));
    }

    [Fact]
    public void A_damaged_record_is_missing_and_its_neighbours_are_not()
    {
        long[] positions = [.. _records.Keys.Skip(2).Take(3)];
        _disk.FlipBit(Path.Combine("log", LogFormat.FileName(1)), LogFormat.OffsetOf(positions[1]) + LogFormat.RecordHeaderBytes);

        Assert.Equal([_records[positions[0]], null, _records[positions[2]]], positions.Select(Read));
        Assert.Throws<StorageDamagedException>(() => _cache.TryRead(_log, positions[1], null, out _));
    }

    [Fact]
    public void A_segment_that_is_deleted_before_its_load_starts_is_missing_and_is_not_made_anew()
    {
        bool wasWoken = false;
        Assert.Equal(Lookup.Loading, _cache.Find(_log, LogFormat.FirstPosition, () => wasWoken = true, out _));

        _log.DeleteBefore(_log.End);
        _cache.PollLoad()!.RunInline();

        Assert.True(wasWoken);
        Assert.Null(Read(LogFormat.FirstPosition));
        Assert.Null(_disk.LengthOf(Path.Combine("log", LogFormat.FileName(1))));
    }

    private byte[] Read(long position)
    {
        if (_cache.Find(_log, position, null, out _) == Lookup.Loading)
        {
            _loads++;
            _cache.PollLoad()!.RunInline();
        }

        Lookup lookup = _cache.Find(_log, position, null, out ReadOnlySpan<byte> payload);
        Assert.NotEqual(Lookup.Loading, lookup);
        return lookup == Lookup.Found ? payload.ToArray() : null;
    }
}
