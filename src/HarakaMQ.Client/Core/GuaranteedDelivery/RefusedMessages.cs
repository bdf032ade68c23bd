using System.Globalization;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>
/// The messages that brokers refused, in numbered files. They used up their numbers, so they can only be sent again as a new run.
/// </summary>
internal sealed class RefusedMessages
{
    public const string FolderName = "refused";

    // A smaller last file is rewritten with the next batch, so that a sensor does not leave a file for each reading.
    private const int SmallFileBytes = 32 * 1024;

    // More than can be unconfirmed and sent, and so be refused a second time.
    private const int RememberedRuns = 2 * BundleHeader.MaxRunsAhead;

    private readonly IFileSystem _disk;
    private readonly string _directory;
    private readonly ulong _keyId;
    private readonly RandomSource _random;
    private readonly List<Entry> _entries = [];
    private readonly Queue<long> _dropped = new();
    private readonly List<RunCount> _kept = [];
    private long _lastNumber;
    private bool _isBusy;

    /// <exception cref="StorageDamagedException">A file is damaged.</exception>
    public RefusedMessages(IFileSystem disk, string outbox, ulong keyId, RandomSource random, RunCount lastInherited)
    {
        _disk = disk;
        _directory = Path.Combine(outbox, FolderName);
        _keyId = keyId;
        _random = random;

        // A process that was killed may have renamed or deleted a file that a power cut could still take back.
        if (disk.ListDirectories(outbox).Contains(FolderName))
            Array.ForEach([outbox, _directory], disk.SyncDirectory);
        foreach (long number in NumbersIn(disk, outbox))
        {
            RefusedBatch batch = RefusedBatch.Read(disk, PathOf(number));
            if (batch.Run == lastInherited.Run)
            {
                // The process ended while it moved this file into the publishes.
                batch = batch with { Run = random(), Commands = [.. batch.Commands.Skip((int)lastInherited.Applied)] };
                batch.Write(disk, PathOf(number));
            }

            Add(new Entry(_lastNumber = number, batch.KeyId, batch.Commands.Count, SizeOf(batch.Commands)));
            _kept = batch.Kept;
            Reason = batch.Reason;
        }
    }

    public long Count { get; private set; }

    /// <summary>Their size, as the outbox's limit counts it.</summary>
    public long Bytes { get; private set; }

    /// <summary>The broker's words for the latest refusal.</summary>
    public string Reason { get; private set; } = "";

    /// <summary>Whether no disk job is under way, so that one may begin.</summary>
    public bool IsIdle => !_isBusy;

    public static IEnumerable<string> PathsIn(IFileSystem disk, string outbox) =>
        NumbersIn(disk, outbox).Select(number => Path.Combine(outbox, FolderName, NameOf(number)));

    /// <summary>While opening, moves files into the publishes, as far as the disk has room. Returns how many messages that were.</summary>
    /// <param name="publishes">The stream, which has sent nothing yet.</param>
    /// <param name="evenWithSameKey">Whether to include those that were refused under this run's key.</param>
    public long Resend(OutboxStream publishes, bool evenWithSameKey)
    {
        long before = Count;
        foreach (Entry entry in _entries.FindAll(entry => entry.Count > 0 && (evenWithSameKey || entry.KeyId != _keyId)))
        {
            RefusedBatch batch = RefusedBatch.Read(_disk, PathOf(entry.Number));
            if (!TryUnlessDiskIsFull(() => publishes.Inherit(batch.Run, batch.Commands)))
                break;

            // The last file stays, emptied, because the commands that it remembers as kept may still be unconfirmed.
            Remove(entry);
            RefusedBatch emptied = batch with { Run = _random(), Commands = [] };
            if (entry.Number == _lastNumber && TryUnlessDiskIsFull(() => emptied.Write(_disk, PathOf(entry.Number))))
                Add(entry with { Count = 0, Bytes = 0 });
            else
                Delete([entry.Number]);
        }

        return before - Count;
    }

    /// <summary>Notes that a command is about to be added. False if an earlier run has kept it, and ended before its confirm.</summary>
    public bool TryClaim(ulong run, long number)
    {
        int index = RunCount.IndexOf(_kept, run);
        if (index >= 0 && _kept[index].Applied >= number)
            return false;

        if (index >= 0 || _kept.Count == RememberedRuns)
            _kept.RemoveAt(Math.Max(0, index));
        _kept.Add(new RunCount(run, number));
        return true;
    }

    /// <summary>Starts to store the commands that were claimed since the last call.</summary>
    public IDiskJob BeginAdd(List<byte[]> commands, string reason)
    {
        var batch = new RefusedBatch(_keyId, Reason = reason, _random(), [.. _kept], commands);
        Entry? small = _entries is [.., { Bytes: < SmallFileBytes } last] && (last.KeyId == _keyId || last.Count == 0) ? last : null;
        if (small is not null)
            Remove(small);
        long number = small?.Number ?? ++_lastNumber;
        Add(new Entry(number, _keyId, (small?.Count ?? 0) + commands.Count, (small?.Bytes ?? 0) + SizeOf(commands)));
        return BeginJob(() =>
        {
            if (!TryUnlessDiskIsFull(Write))
            {
                throw new IOException(
                    "The disk has no room to keep refused messages. Nothing is lost. Free some of it, or give them up with "
                    + "RefusedMode.Discard or 'haraka flush --discard-refused'.");
            }
        });

        void Write()
        {
            _disk.CreateDirectory(_directory);
            if (small is not null)
                commands.InsertRange(0, RefusedBatch.Read(_disk, PathOf(number)).Commands);
            batch.Write(_disk, PathOf(number));
        }
    }

    /// <summary>Gives up the oldest files until no more than this is left, and returns how many messages that were.</summary>
    public long DropOldest(long keptBytes)
    {
        long before = Count;
        while (Bytes > Math.Max(0, keptBytes))
        {
            _dropped.Enqueue(_entries[0].Number);
            Remove(_entries[0]);
        }

        return before - Count;
    }

    /// <summary>Starts to delete the files that were given up.</summary>
    public IDiskJob? PollDiskJob() => _isBusy || _dropped.Count == 0 ? null : BeginDelete();

    private static string NameOf(long number) => number.ToString("D10", CultureInfo.InvariantCulture);

    private static IEnumerable<long> NumbersIn(IFileSystem disk, string outbox) => disk.ListFiles(Path.Combine(outbox, FolderName))
        .Select(name => long.TryParse(name, CultureInfo.InvariantCulture, out long number) && name == NameOf(number) ? number : 0)
        .Where(number => number > 0).Order();

    private static long SizeOf(List<byte[]> commands) => commands.Sum(record => (long)LogFormat.RecordHeaderBytes + record.Length);

    private static bool TryUnlessDiskIsFull(Action write)
    {
        try
        {
            write();
            return true;
        }
        catch (IOException error) when (PhysicalFileSystem.IsDiskFull(error))
        {
            return false;
        }
    }

    private string PathOf(long number) => Path.Combine(_directory, NameOf(number));

    private DiskJob BeginJob(Action run)
    {
        Invariant.Assert(!_isBusy, "One job at a time touches the files.");
        _isBusy = true;
        return new DiskJob(run, () => _isBusy = false);
    }

    private DiskJob BeginDelete()
    {
        long[] numbers = [.. _dropped];
        _dropped.Clear();
        return BeginJob(() => Delete(numbers));
    }

    private void Delete(long[] numbers)
    {
        Array.ForEach(numbers, number => _disk.Delete(PathOf(number)));
        _disk.SyncDirectory(_directory);
    }

    private void Add(Entry entry)
    {
        _entries.Add(entry);
        Count += entry.Count;
        Bytes += entry.Bytes;
    }

    private void Remove(Entry entry)
    {
        _entries.Remove(entry);
        Count -= entry.Count;
        Bytes -= entry.Bytes;
    }

    private sealed record Entry(long Number, ulong KeyId, long Count, long Bytes);
}
