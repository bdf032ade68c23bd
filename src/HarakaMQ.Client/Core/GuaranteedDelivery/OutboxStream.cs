using HarakaMQ.Client.Core.GuaranteedDelivery.Segments;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

internal delegate bool HeadTest(ReadOnlySpan<byte> head);

/// <summary>
/// The sending end of a durable stream: commands saved in a log until they are confirmed. Each keeps its run and number
/// for ever, and older runs drain first. A new run never continues old numbers, because a power cut may have taken
/// commands from the log that were already sent.
/// </summary>
/// <remarks>The counts obey <see cref="Confirmed"/> ≤ <see cref="Sent"/> ≤ <see cref="Written"/> ≤ <see cref="Saved"/>.</remarks>
internal sealed class OutboxStream : IDisposable
{
    public const string ConfirmedName = "confirmed";

    // Set in the watermark's number if some commands of its run were dropped.
    private const long DroppedFlag = 1L << 62;

    private readonly ulong _run;
    private readonly WatermarkFile _watermark;
    private readonly OutboxLog _log;
    private readonly LogReader _reader;
    private readonly BundleWriter _bundle = new();

    // The end of each bundle that is sent and not confirmed.
    private readonly Queue<OutboxCursor> _inFlight = new();

    // Records that wait in memory for the next segment. Their callers wait with them, which bounds the queue.
    private readonly Queue<byte[]> _unwritten = new();
    private byte[] _prefix = new byte[64];
    private LogReader? _dropReader;

    // The unconfirmed commands that were counted as stale, since each new session sends them again.
    private SortedSet<long>? _stale;
    private OutboxCursor _confirmed;
    private OutboxCursor _sent;
    private bool _hasStartedOwnRun;
    private long _savedBytes;
    private long _furthestSent;
    private ulong _droppedFromRun;

    // How many runs sending has entered since the watermark was last synced in the run being sent.
    private int _runsAhead;
    private Barrier _barrier;

    public OutboxStream(IFileSystem files, string directory, ulong run, int segmentBytes)
    {
        _run = run;
        files.CreateDirectory(directory);
        _watermark = new WatermarkFile(files, Path.Combine(directory, ConfirmedName), rewrite: true, mapped: true);
        Watermark stored = _watermark.Value;
        _confirmed = new(Math.Max(stored.Position, LogFormat.FirstPosition), stored.Run, stored.Number & ~DroppedFlag, 0, 0);
        _sent = _confirmed;
        _droppedFromRun = (stored.Number & DroppedFlag) == 0 ? 0 : stored.Run;
        try
        {
            _log = new OutboxLog(files, directory, segmentBytes, _confirmed.Position, CountInherited);
            if (_watermark.IsBlank)
                CreateWatermark(Path.Combine(directory, ConfirmedName));
            _log.DeleteBefore(stored.Position);
        }
        catch
        {
            _log?.Dispose();
            _watermark.Dispose();
            throw;
        }

        _reader = _log.CreateReader(readAheadBytes: 64 * 1024);
    }

    /// <summary>Holds sending back until the watermark is on disk.</summary>
    private enum Barrier
    {
        None,
        SyncWanted,
        Syncing,
    }

    /// <summary>How many unconfirmed commands earlier runs left. The other counts include them.</summary>
    public long Inherited { get; private set; }

    /// <summary>The last run that began among those, and how many commands it has.</summary>
    public RunCount LastInherited { get; private set; }

    /// <summary>How many commands have been given a number.</summary>
    public long Saved { get; private set; }

    /// <summary>How many commands are in the log, where they survive the process.</summary>
    public long Written => Saved - _unwritten.Count;

    public long Sent => _sent.Commands;

    /// <summary>How many messages this run has sent, each once however often it went. Stale ones and declarations do not count.</summary>
    public long SentMessages { get; private set; }

    public long Confirmed => _confirmed.Commands;

    /// <summary>The number in this run that the next command will get.</summary>
    public long NextNumber => Saved - Inherited + 1;

    /// <summary>The number in this run through which commands are confirmed. Not positive while earlier runs drain.</summary>
    public long ConfirmedNumber => Confirmed - Inherited;

    public bool DrainsEarlierRuns => Confirmed < Inherited;

    public long UnconfirmedBytes => _savedBytes - _confirmed.Bytes;

    public long UnsentBytes => _savedBytes - _sent.Bytes;

    public bool HasUnwritten => _unwritten.Count > 0;

    public bool IsDirty => HasUnwritten || _log.IsDirty || _watermark.IsDirty;

    /// <summary>Whether sending waits for a sync that has not begun.</summary>
    public bool NeedsSync => _barrier == Barrier.SyncWanted;

    /// <inheritdoc cref="OutboxLog.NeedsSpare"/>
    public bool NeedsSpare => _log.NeedsSpare;

    /// <inheritdoc cref="OutboxLog.AwaitsLoad"/>
    public bool AwaitsLoad => _log.AwaitsLoad;

    /// <inheritdoc cref="OutboxLog.AwaitsSpare"/>
    public bool AwaitsSpare => _log.AwaitsSpare;

    /// <summary>Whether the next sync will free disk.</summary>
    public bool HasConfirmedSegments =>
        _log.HasRecycled || LogFormat.SegmentOf(_log.Start) < LogFormat.SegmentOf(_watermark.Value.Position);

    /// <inheritdoc cref="OutboxLog.IsWorthRecycling"/>
    public bool IsWorthRecycling => _log.IsWorthRecycling(_watermark.Value.Position);

    /// <summary>Whether dropping the oldest commands could empty a segment.</summary>
    public bool SpansSegments => LogFormat.SegmentOf(_confirmed.Position) < LogFormat.SegmentOf(_log.End);

    public Deadlines Deadlines => field ??= new Deadlines();

    public string? TruncationNotice => _log.TruncationNotice;

    /// <summary>Saves a command if it can be written at once. If not, call again after a disk job.</summary>
    /// <exception cref="IOException">The segment that the previous call needed could not be created.</exception>
    public bool TrySave(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
    {
        ReadOnlySpan<byte> prefix = PrefixOf(head);
        if (HasUnwritten || !TryWrite(prefix, body))
            return false;

        Count(prefix.Length + body.Length);
        return true;
    }

    /// <summary>Saves a command. If the log has no room for it yet, it stays in memory until <see cref="WriteQueued"/>.</summary>
    public void Save(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
    {
        if (TrySave(head, body))
            return;

        byte[] record = [.. PrefixOf(head), .. body];
        _unwritten.Enqueue(record);
        Count(record.Length);
    }

    /// <summary>Writes the commands that waited in memory, as far as the log has room now.</summary>
    /// <exception cref="IOException">The segment for them could not be created.</exception>
    public void WriteQueued()
    {
        while (_unwritten.TryPeek(out byte[]? record) && TryWrite(default, record))
            _unwritten.Dequeue();
    }

    /// <inheritdoc cref="OutboxLog.RequestRoom"/>
    public void RequestRoom(int bytes) => _log.RequestRoom(bytes);

    /// <exception cref="IOException">A command with this head needs a new segment, and the last attempt to create one failed.</exception>
    public void ThrowIfOutOfSpace(ReadOnlySpan<byte> head) => _log.ThrowIfOutOfSpace(BytesToWrite(PrefixOf(head).Length));

    /// <summary>Writes the next bundle to <paramref name="lane"/>, if any command may go.</summary>
    /// <param name="lane">The lane of the current session.</param>
    /// <param name="limit">The count, on the scale of <see cref="Saved"/>, beyond which nothing is sent.</param>
    public bool TrySend(LaneSender lane, long limit)
    {
        FillBundle(Math.Min(limit, Confirmed + BundleHeader.MaxUnconfirmed));
        if (_bundle.Count == 0)
            return false;

        bool isAhead = _confirmed.Run != _sent.Run;
        Invariant.Assert(_barrier == Barrier.None && (isAhead || _runsAhead == 0), "A run is called finished only once that is on disk.");
        long first = _sent.Number - _bundle.Count + 1;
        var header = new WireWriter(stackalloc byte[BundleHeader.MaxBytes]);
        new BundleHeader(_sent.Run, first, isAhead ? 0 : _confirmed.Number, isAhead, _sent.Run == _droppedFromRun).Write(ref header);
        lane.Write(header.Written, _bundle.Written);
        _inFlight.Enqueue(_sent);
        _bundle.Clear();
        _reader.Trim();
        AssertInvariants();
        return true;
    }

    /// <summary>Takes a run as confirmed through a number, and with it the runs that were sent before it.</summary>
    public void Confirm(RunCount through)
    {
        long before = Confirmed;
        bool entersLaterRun = through.Applied > 0 && through.Run != _confirmed.Run && IsInFlight(through.Run);
        while (entersLaterRun && _inFlight.Peek().Run != through.Run)
            _confirmed = _inFlight.Dequeue();

        while (_inFlight.TryPeek(out OutboxCursor bundleEnd) && bundleEnd.Run == through.Run && bundleEnd.Number <= through.Applied)
            _confirmed = _inFlight.Dequeue();
        Invariant.Assert(Confirmed >= before, "A confirm is never taken back.");
        if (Confirmed > before)
            NoteConfirmed();
        AssertInvariants();
    }

    /// <summary>Gives up the oldest commands, which then count as confirmed. Those that were sent may still arrive.</summary>
    /// <param name="keptBytes">Dropping stops when no more than this is unconfirmed, or at a segment that is not mapped yet.</param>
    /// <param name="mayDrop">Is given each command's head. Dropping stops at the first that it refuses.</param>
    /// <returns>How many commands were dropped.</returns>
    public long DropOldest(long keptBytes, HeadTest mayDrop)
    {
        long before = Confirmed;
        OutboxCursor cursor = _confirmed;
        long next = cursor.Position;
        _dropReader ??= _log.CreateReader(readAheadBytes: 16 * 1024);
        while (UnconfirmedBytes > keptBytes && _log.TryReadNext(_dropReader, ref next, out ReadOnlySpan<byte> record))
        {
            if (OutboxRecord.IsRunStart(record))
            {
                cursor = cursor with { Run = OutboxRecord.ReadRunStart(record), Number = 0 };
                _runsAhead++;
                continue;
            }

            if (!mayDrop(OutboxRecord.ReadCommand(record, out _)))
                break;
            _confirmed = cursor = cursor.After(next, record.Length);
        }

        _dropReader.Trim();
        if (Confirmed == before)
            return 0;

        while (_inFlight.TryPeek(out OutboxCursor bundleEnd) && bundleEnd.Commands <= Confirmed)
            _inFlight.Dequeue();
        if (Sent <= Confirmed)
            _sent = _confirmed;
        _droppedFromRun = _confirmed.Run;
        NoteConfirmed();
        AssertInvariants();
        return Confirmed - before;
    }

    /// <summary>What to add to a run's numbers to get counts on the scale of <see cref="Saved"/>. Null unless it is in flight.</summary>
    public long? FindStartOf(ulong run) => _inFlight.Prepend(_confirmed)
        .Where(cursor => cursor.Run == run).Select(cursor => (long?)(cursor.Commands - cursor.Number)).FirstOrDefault();

    /// <summary>Reads back an unconfirmed command. False if it is confirmed, or its segment is not mapped yet.</summary>
    /// <param name="count">The command's place, on the scale of <see cref="Saved"/>.</param>
    /// <param name="cursor">Is left after the command, which makes it cheap to ask for them in order.</param>
    /// <param name="record">An <see cref="OutboxRecord"/>.</param>
    public bool TryReread(long count, scoped ref OutboxCursor cursor, out ReadOnlySpan<byte> record)
    {
        record = default;
        if (cursor.Position < _confirmed.Position || cursor.Commands >= count)
            cursor = _confirmed;
        for (long next = cursor.Position; cursor.Commands < count && _log.TryReadNext(_reader, ref next, out record);)
        {
            cursor = OutboxRecord.IsRunStart(record)
                ? cursor with { Position = next, Run = OutboxRecord.ReadRunStart(record), Number = 0 }
                : cursor.After(next, record.Length);
        }

        return cursor.Commands == count && count > Confirmed;
    }

    /// <summary>While opening, adds and syncs a whole run on this thread, as if an earlier one had left it.</summary>
    /// <exception cref="IOException">The disk is full. Nothing was added.</exception>
    public void Inherit(ulong run, List<byte[]> commands)
    {
        Invariant.Assert(Saved == Inherited && Sent == 0, "Earlier runs come before this one.");
        byte[][] records = [OutboxRecord.WriteRunStart(new byte[OutboxRecord.RunStartBytes], run).ToArray(), .. commands];
        while (!_log.TryReserve(records.Sum(record => LogFormat.RecordHeaderBytes + record.Length)))
            PollDiskJob()!.RunInline();
        foreach (byte[] record in records)
        {
            _log.Append(record);
            CountInherited(0, record);
        }

        BeginSync().RunInline();
        while (PollDiskJob() is { } job)
            job.RunInline();
    }

    /// <summary>Starts again from the oldest unconfirmed command, as on a new session.</summary>
    public void Rewind()
    {
        // Sending will enter the unconfirmed runs again and count them anew, so the count must start from zero.
        if (_sent.Run != _confirmed.Run)
            FinishEarlierRuns();
        _sent = _confirmed;
        _inFlight.Clear();
        AssertInvariants();
    }

    /// <summary>Starts to sync what is unconfirmed. Segments that are wholly confirmed are deleted afterwards.</summary>
    public IDiskJob BeginSync()
    {
        Invariant.Assert(!HasUnwritten, "A sync covers every command that was saved before it.");
        if (_barrier == Barrier.SyncWanted)
            _barrier = Barrier.Syncing;
        _watermark.Freeze();
        long neededFrom = _watermark.Value.Position;
        return new SyncJob(this, _log.BeginSync(neededFrom), neededFrom);
    }

    /// <summary>Starts to sync the watermark alone, so that confirmed segments can be used again. No other sync may overlap it.</summary>
    public DiskJob BeginRecycling(Action done)
    {
        _watermark.Freeze();
        long neededFrom = _watermark.Value.Position;
        return new DiskJob(_watermark.Sync, () =>
        {
            _log.RecycleBefore(neededFrom);
            done();
        });
    }

    /// <summary>Starts the next job that creates, maps or deletes a segment.</summary>
    public IDiskJob? PollDiskJob() => _log.PollDiskJob(neededFrom: _confirmed.Position);

    /// <inheritdoc cref="OutboxLog.DiscardSpare"/>
    public void DiscardSpare() => _log.DiscardSpare();

    public void Dispose()
    {
        _log.Dispose();
        _watermark.Dispose();
    }

    private ReadOnlySpan<byte> PrefixOf(ReadOnlySpan<byte> head)
    {
        if (_prefix.Length < head.Length + WireWriter.MaxVarintBytes)
            _prefix = new byte[head.Length + WireWriter.MaxVarintBytes];
        return OutboxRecord.WritePrefix(_prefix, head);
    }

    private int BytesToWrite(int payloadBytes) => LogFormat.RecordHeaderBytes + payloadBytes
        + (_hasStartedOwnRun ? 0 : LogFormat.RecordHeaderBytes + OutboxRecord.RunStartBytes);

    private bool TryWrite(ReadOnlySpan<byte> first, ReadOnlySpan<byte> second)
    {
        if (!_log.TryReserve(BytesToWrite(first.Length + second.Length)))
            return false;

        if (!_hasStartedOwnRun)
            StartOwnRun();
        _log.Append(first, second);
        return true;
    }

    private void StartOwnRun()
    {
        _log.Append(OutboxRecord.WriteRunStart(stackalloc byte[OutboxRecord.RunStartBytes], _run));
        _hasStartedOwnRun = true;
    }

    private void Count(int payloadBytes)
    {
        Saved++;
        _savedBytes += LogFormat.RecordHeaderBytes + payloadBytes;
    }

    private void CountInherited(long position, ReadOnlySpan<byte> record)
    {
        if (OutboxRecord.IsMalformed(record))
            throw new IOException("The outbox has a malformed record with a good checksum. Move the folder away to start empty.");
        if (OutboxRecord.IsRunStart(record))
        {
            LastInherited = new RunCount(OutboxRecord.ReadRunStart(record), 0);
            return;
        }

        Count(record.Length);
        Inherited++;
        LastInherited = LastInherited with { Applied = LastInherited.Applied + 1 };
    }

    /// <summary>Adds the next commands of one run to the bundle, and counts them as sent.</summary>
    private void FillBundle(long limit)
    {
        long next = _sent.Position;
        while (Sent < limit && _barrier == Barrier.None && _log.TryReadNext(_reader, ref next, out ReadOnlySpan<byte> record))
        {
            if (OutboxRecord.IsRunStart(record))
            {
                bool isTooFarAhead = Confirmed < Sent && _runsAhead >= BundleHeader.MaxRunsAhead;
                if (_bundle.Count > 0 || isTooFarAhead)
                    return;
                EnterRun(next, OutboxRecord.ReadRunStart(record));
                continue;
            }

            // A bundle of the oldest unconfirmed run tells the broker that the earlier runs are finished.
            if (_bundle.Count == 0 && _sent.Run == _confirmed.Run)
                FinishEarlierRuns();
            if (_barrier != Barrier.None || !_bundle.HasRoomFor(record.Length))
                return;

            ReadOnlySpan<byte> head = OutboxRecord.ReadCommand(record, out ReadOnlySpan<byte> body);
            bool isStale = false;
            if (Command.KindOf(head) == CommandKind.Timed)
            {
                long expired = Deadlines.Expired;
                if (!Deadlines.TryConvert(ref head, ref body))
                    return;
                isStale = Deadlines.Expired > expired;
                if (isStale && !(_stale ??= []).Add(Sent))
                    Deadlines.Expired--;
            }

            _bundle.Add(head, body);
            _sent = _sent.After(next, record.Length);
            if (Sent > _furthestSent)
            {
                _furthestSent = Sent;
                SentMessages += Command.KindOf(head) == CommandKind.Publish && !isStale ? 1 : 0;
            }
        }
    }

    private void EnterRun(long position, ulong run)
    {
        _runsAhead += Sent > 0 ? 1 : 0;
        _sent = _sent with { Position = position, Run = run, Number = 0 };
        if (Confirmed == Sent)
            _confirmed = _sent;
    }

    // The broker may forget finished runs once it is told of them, so the watermark is synced first: no power cut may bring them back.
    private void FinishEarlierRuns()
    {
        if (_runsAhead > 0 && Confirmed > 0)
            _barrier = Barrier.SyncWanted;
        _runsAhead = 0;
    }

    private bool IsInFlight(ulong run) => _inFlight.Any(bundleEnd => bundleEnd.Run == run);

    // A log with commands and no watermark is damaged: runs that the broker has long forgotten would be sent again as new.
    private void CreateWatermark(string path)
    {
        if (Saved > 0)
            throw new StorageDamagedException(path, 0, "it no longer says what was confirmed");
        WriteWatermark();
        _watermark.SyncNow();
    }

    private void NoteConfirmed()
    {
        while (_stale is { Count: > 0 } && _stale.Min < Confirmed)
            _stale.Remove(_stale.Min);
        WriteWatermark();
    }

    private void WriteWatermark()
    {
        long flag = _confirmed.Run == _droppedFromRun ? DroppedFlag : 0;
        _watermark.Write(new Watermark(_confirmed.Position, _confirmed.Run, _confirmed.Number | flag));
    }

    private void AssertInvariants()
    {
        if (!Invariant.AreChecked)
            return;

        Invariant.Assert(Confirmed <= Sent && Sent <= Written, "Commands are written, sent and confirmed in that order.");
        Invariant.Assert(_confirmed.Bytes <= _sent.Bytes && _sent.Bytes <= _savedBytes, "The byte counts follow the command counts.");
        Invariant.Assert((UnconfirmedBytes == 0) == (Confirmed == Saved), "Only a stream with unconfirmed commands has unconfirmed bytes.");
        Invariant.Assert(
            _watermark.Value.Position <= _confirmed.Position && _confirmed.Position <= _sent.Position && _sent.Position <= _log.End,
            "The watermark, the confirmed cursor and the sent cursor lie in the log in that order.");
        Invariant.Assert((_inFlight.Count == 0) == (Confirmed == Sent), "Bundles are in flight exactly while any is unconfirmed.");
        Invariant.Assert(Sent - Confirmed <= BundleHeader.MaxUnconfirmed, "No more is in flight than a bundle's header can express.");
    }

    private sealed class SyncJob(OutboxStream stream, IDiskJob logSync, long neededFrom) : IDiskJob
    {
        // The watermark goes first, because the log then skips the segments before it, which need never be written at all.
        public void Run()
        {
            stream._watermark.Sync();
            logSync.Run();
        }

        public void Complete()
        {
            logSync.Complete();
            stream._log.DeleteBefore(neededFrom);
            if (stream._barrier == Barrier.Syncing)
                stream._barrier = Barrier.None;
        }
    }
}
