using System.Text;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Tests.Storage;

public sealed class SegmentLogTests
{
    private static readonly string FirstFile = Path.Combine("log", "0000000001.log");
    private static readonly string SecondFile = Path.Combine("log", "0000000002.log");

    private readonly Disk _disk = new(new SeededRandom(1));

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void Records_come_back_in_order_across_segments_on_a_real_disk(bool mapped)
    {
        using var folder = new TempFolder();
        var options = new LogOptions(SegmentBytes: 1000, mapped);
        string[] records = [.. Records(200), new string('x', 100_000), "last"];
        using (SegmentLog log = SegmentLog.Open(PhysicalFileSystem.Instance, folder["log"], options))
        {
            long[] positions = [.. records.Select(record => log.Append("#"u8, Encoding.ASCII.GetBytes(record)))];
            Assert.Equal("#record 77", Encoding.ASCII.GetString(log.CreateReader(0).Read(positions[77])));
            Assert.True(log.SegmentNumbers.Count() > 3);
        }

        Assert.Equal(records.Select(record => "#" + record), Reopen(PhysicalFileSystem.Instance, folder["log"], options));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void After_any_power_cuts_the_log_is_a_prefix_that_holds_all_that_was_synced(bool mapped)
    {
        for (int seed = 0; seed < 300; seed++)
        {
            var random = new SeededRandom(seed);
            var disk = new Disk(random);
            List<string> written = [];
            int synced = 0;
            for (int life = 0; life < 6; life++)
            {
                List<string> found = [];
                disk.OperationsUntilCrash = random.Next(60);
                try
                {
                    SegmentLog log = SegmentLog.Open(
                        disk, "log", new LogOptions(2000, mapped), 0, (_, payload) => found.Add(Encoding.ASCII.GetString(payload)));
                    Assert.True(found.Count >= synced && found.SequenceEqual(written.Take(found.Count)), $"Seed {seed}");
                    (written, synced) = (found, found.Count);
                    while (true)
                    {
                        written.Add($"{life}:{written.Count}".PadRight(random.Pick(100, 100, 700), '.'));
                        log.Append(Encoding.ASCII.GetBytes(written[^1]));
                        if (random.Chance(0.15))
                        {
                            log.SyncNow();
                            synced = written.Count;
                        }
                    }
                }
                catch (CrashException)
                {
                    if (random.Chance(0.7))
                        disk.CutPower();
                }
            }
        }
    }

    [Fact]
    public void A_torn_tail_is_cut_and_reported()
    {
        SegmentLog log = OpenWithSynced(3);
        long torn = log.Append("never synced"u8);
        _disk.FlipBit(FirstFile, LogFormat.OffsetOf(torn) + 10);

        log = SegmentLog.Open(_disk, "log", new LogOptions(1000));

        Assert.Equal(torn, log.End);
        Assert.Contains($"'{FirstFile}' at offset {LogFormat.OffsetOf(torn)}", log.TruncationNotice);
        Assert.Null(SegmentLog.Open(_disk, "log", new LogOptions(1000)).TruncationNotice);
    }

    [Fact]
    public void A_bad_record_below_the_sync_mark_is_damage_and_nothing_is_changed()
    {
        OpenWithSynced(3);
        _disk.FlipBit(FirstFile, 50);
        _disk.BytesWritten = 0;

        var error = Assert.Throws<StorageDamagedException>(() => Reopen(_disk, "log", new LogOptions(1000)));

        Assert.Contains($"'{FirstFile}' is damaged at offset 40", error.Message);
        Assert.Equal(0, _disk.BytesWritten);
        _disk.FlipBit(FirstFile, 50);
        Assert.Equal(Records(3), Reopen(_disk, "log", new LogOptions(1000)));
    }

    [Fact]
    public void A_missing_synced_segment_is_damage()
    {
        OpenWithSynced(200);
        _disk.Delete(SecondFile);

        Assert.Throws<StorageDamagedException>(() => Reopen(_disk, "log", new LogOptions(1000)));
    }

    [Fact]
    public void A_failed_sync_is_never_retried_and_recovery_writes_its_records_again()
    {
        SegmentLog log = OpenWithSynced(1);
        log.Append("record 1"u8);
        _disk.FailNextSync = true;

        Assert.Throws<IOException>(log.SyncNow);
        Assert.True(log.Synced < log.End);
        Assert.Throws<InvalidOperationException>(log.SyncNow);

        Assert.Equal(Records(2), Reopen(_disk, "log", new LogOptions(1000)));
        _disk.CutPower();
        Assert.Equal(Records(2), Reopen(_disk, "log", new LogOptions(1000)));
    }

    [Fact]
    public void A_sync_covers_only_what_was_appended_before_it_began()
    {
        SegmentLog log = OpenWithSynced(1);
        log.Append("in"u8);
        IDiskJob sync = log.BeginSync();
        long later = log.Append("out"u8);

        sync.Run();
        sync.Complete();

        Assert.Equal(later, log.Synced);
    }

    [Fact]
    public void Any_old_segment_can_be_deleted_while_others_stay_readable()
    {
        SegmentLog log = OpenWithSynced(300);
        int tail = LogFormat.SegmentOf(log.End);

        log.DeleteBefore(log.End, keep: segment => segment == 1);

        Assert.Equal([1, tail], log.SegmentNumbers.Order());
        Assert.Equal("record 0"u8, log.CreateReader(0).Read(LogFormat.FirstPosition));
        Assert.Equal(log.Bytes, SegmentLog.Open(_disk, "log", new LogOptions(1000), from: log.End).Bytes);
    }

    [Fact]
    public void A_newer_format_is_refused()
    {
        OpenWithSynced(1);
        byte[] header = new byte[LogFormat.SegmentHeaderBytes];
        LogFormat.WriteSegmentHeader(header, 1, 0);
        header[7]++;
        Crc32C.Seal(header);
        _disk.Open(FirstFile).Write(0, header);

        Assert.Contains("format version 2", Assert.Throws<IOException>(() => Reopen(_disk, "log", new LogOptions(1000))).Message);
    }

    private static string[] Records(int count) => [.. Enumerable.Range(0, count).Select(number => $"record {number}")];

    private static List<string> Reopen(IFileSystem files, string directory, LogOptions options)
    {
        List<string> found = [];
        SegmentLog.Open(files, directory, options, 0, (_, payload) => found.Add(Encoding.ASCII.GetString(payload))).Dispose();
        return found;
    }

    private SegmentLog OpenWithSynced(int count)
    {
        SegmentLog log = SegmentLog.Open(_disk, "log", new LogOptions(1000));
        foreach (string record in Records(count))
            log.Append(Encoding.ASCII.GetBytes(record));
        log.SyncNow();
        return log;
    }
}
