using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>
/// The sending end of a durable stream: commands saved in a log until they are confirmed. Each keeps its run and number
/// for ever, and older runs drain first. A new run never continues old numbers, because a power cut may have taken
/// commands from the log that were already sent.
/// </summary>
internal sealed class OutboxStream : IDisposable
{
    public const string ConfirmedName = "confirmed";

    // A record is a varint and the rest. Zero starts a run; any other value is a command's head length plus one.
    private const byte RunStart = 0;

    // In the confirm mark's number: some of that run's commands were dropped.
    private const long DroppedFlag = 1L << 62;

    private readonly ulong _run;
    private readonly WatermarkFile _confirmedMark;
    private readonly SegmentLog _log;
    private readonly LogReader _reader;
    private readonly BundleWriter _bundle = new();
    private readonly Queue<Cursor> _inFlight = new();
    private byte[] _prefix = new byte[64];
    private LogReader? _oldestReader;
    private Cursor _confirmed;
    private Cursor _sent;
    private Cursor _reread;
    private long _ownStart = long.MaxValue;
    private long _savedBytes;
    private ulong _droppedFromRun;

    // How many runs were entered since the mark was last synced in the run being sent.
    private int _runsAhead;

    public OutboxStream(IFileSystem files, string directory, ulong run, int segmentBytes)
    {
        _run = run;
        files.CreateDirectory(directory);
        _confirmedMark = new WatermarkFile(files, Path.Combine(directory, ConfirmedName), rewrite: true);
        Watermark mark = _confirmedMark.Value;
        _confirmed = _sent = new Cursor(Math.Max(mark.Position, LogFormat.FirstPosition), mark.Run, mark.Number & ~DroppedFlag, 0, 0);
        _droppedFromRun = (mark.Number & DroppedFlag) == 0 ? 0 : mark.Run;
        try
        {
            _log = SegmentLog.Open(files, directory, new LogOptions(segmentBytes, Mapped: true), mark.Position, CountInherited);
            if (_confirmedMark.IsBlank)
                BeginMark(Path.Combine(directory, ConfirmedName));
            _log.DeleteBefore(mark.Position);
        }
        catch
        {
            _log?.Dispose();
            _confirmedMark.Dispose();
            throw;
        }

        _reader = _log.CreateReader(readAheadBytes: 64 * 1024);
        Inherited = Saved;
    }

    /// <summary>How many unconfirmed commands earlier runs left. The other counts include them.</summary>
    public long Inherited { get; }

    public long Saved { get; private set; }

    public long Sent => _sent.Commands;

    public long Confirmed => _confirmed.Commands;

    /// <summary>The number in this run that the next command will get.</summary>
    public long NextNumber => Saved - Inherited + 1;

    /// <summary>The number in this run through which commands are confirmed. Not positive while earlier runs drain.</summary>
    public long ConfirmedNumber => Confirmed - Inherited;

    public bool DrainsEarlierRuns => Confirmed < Inherited;

    public long UnconfirmedBytes => _savedBytes - _confirmed.Bytes;

    public long UnsentBytes => _savedBytes - _sent.Bytes;

    public bool IsDirty => _log.End > _log.Synced || _confirmedMark.IsDirty;

    /// <summary>Whether the next sync will free disk.</summary>
    public bool HasConfirmedSegments => LogFormat.SegmentOf(_log.Start) < LogFormat.SegmentOf(_confirmedMark.Value.Position);

    /// <summary>Whether dropping the oldest commands could empty a segment.</summary>
    public bool SpansSegments => LogFormat.SegmentOf(_confirmed.Position) < LogFormat.SegmentOf(_log.End);

    public string? TruncationNotice => _log.TruncationNotice;

    public static void StartRun(SegmentLog log, ulong run)
    {
        var start = new WireWriter(stackalloc byte[1 + sizeof(ulong)]);
        start.WriteByte(RunStart);
        start.WriteUInt64(run);
        log.Append(start.Written);
    }

    public void Save(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
    {
        if (_ownStart == long.MaxValue)
        {
            StartRun(_log, _run);
            _ownStart = _log.End;
        }

        if (_prefix.Length < head.Length + WireWriter.MaxVarintBytes)
            _prefix = new byte[head.Length + WireWriter.MaxVarintBytes];
        var prefix = new WireWriter(_prefix);
        prefix.WriteVarint(head.Length + 1);
        prefix.WriteBytes(head);
        _log.Append(prefix.Written, body);
        Saved++;
        _savedBytes += LogFormat.RecordHeaderBytes + prefix.Length + body.Length;
    }

    /// <summary>Writes the next bundle to <paramref name="lane"/>, if any command may go.</summary>
    /// <param name="lane">The lane of the current session.</param>
    /// <param name="limit">The count, on the scale of <see cref="Saved"/>, beyond which nothing is sent.</param>
    public bool TrySend(LaneSender lane, long limit)
    {
        limit = Math.Min(limit, Confirmed + BundleHeader.MaxUnconfirmed);
        for (long next = _sent.Position; Sent < limit && _reader.TryReadNext(ref next, _log.End, out _, out ReadOnlySpan<byte> record);)
        {
            var reader = new WireReader(record);
            long headLength = reader.ReadVarint() - 1;
            if (headLength < 0)
            {
                if (_bundle.Count > 0 || (Confirmed < Sent && _runsAhead >= BundleHeader.MaxRunsAhead))
                    break;
                EnterRun(next, reader.ReadUInt64());
                continue;
            }

            if (!_bundle.HasRoomFor(record.Length))
                break;
            _bundle.Add(reader.ReadBytes(headLength), reader.Rest);
            _sent = _sent.After(next, record.Length);
        }

        if (_bundle.Count == 0)
            return false;

        var header = new WireWriter(stackalloc byte[BundleHeader.MaxBytes]);
        bool isAhead = _confirmed.Run != _sent.Run;
        if (!isAhead)
            FinishEarlierRuns();
        long first = _sent.Number - _bundle.Count + 1;
        new BundleHeader(_sent.Run, first, isAhead ? 0 : _confirmed.Number, isAhead, _sent.Run == _droppedFromRun).Write(ref header);
        lane.Write(header.Written, _bundle.Written);
        _inFlight.Enqueue(_sent);
        _bundle.Clear();
        _reader.Trim();
        return true;
    }

    /// <summary>Takes a run as confirmed through a number, and with it the runs that were sent before it.</summary>
    public void Confirm(RunCount through)
    {
        long before = Confirmed;
        if (through.Applied > 0 && through.Run != _confirmed.Run && IsInFlight(through.Run))
        {
            while (_inFlight.Peek().Run != through.Run)
                _confirmed = _inFlight.Dequeue();
        }

        while (_inFlight.TryPeek(out Cursor bundleEnd) && bundleEnd.Run == through.Run && bundleEnd.Number <= through.Applied)
            _confirmed = _inFlight.Dequeue();
        if (Confirmed > before)
            WriteMark();
    }

    /// <summary>Gives up the oldest commands, which then count as confirmed. Those that were sent may still arrive.</summary>
    /// <param name="keptBytes">It stops when no more than this is unconfirmed.</param>
    /// <param name="mayDrop">Is shown each head. It stops at the first that may not go.</param>
    /// <returns>How many it dropped.</returns>
    public long DropOldest(long keptBytes, Func<ReadOnlySpan<byte>, bool> mayDrop)
    {
        long before = Confirmed;
        Cursor cursor = _confirmed;
        _oldestReader ??= _log.CreateReader(readAheadBytes: 16 * 1024);
        for (long next = cursor.Position;
            UnconfirmedBytes > keptBytes && _oldestReader.TryReadNext(ref next, _log.End, out _, out ReadOnlySpan<byte> record);)
        {
            var reader = new WireReader(record);
            if (reader.ReadVarint() - 1 is >= 0 and var headLength && !mayDrop(reader.ReadBytes(headLength)))
                break;
            if (record[0] == RunStart)
                (cursor, _runsAhead) = (cursor with { Run = reader.ReadUInt64(), Number = 0 }, _runsAhead + 1);
            else
                _confirmed = cursor = cursor.After(next, record.Length);
        }

        _oldestReader.Trim();
        if (Confirmed == before)
            return 0;

        while (_inFlight.TryPeek(out Cursor bundleEnd) && bundleEnd.Commands <= Confirmed)
            _inFlight.Dequeue();
        (_sent, _droppedFromRun) = (Sent <= Confirmed ? _confirmed : _sent, _confirmed.Run);
        WriteMark();
        return Confirmed - before;
    }

    /// <summary>Reads back a command of this run that is not confirmed yet. Cheap if numbers are asked for in order.</summary>
    public bool TryReread(long number, out ReadOnlySpan<byte> head, out ReadOnlySpan<byte> body)
    {
        head = body = default;
        Cursor oldest = _confirmed.Run == _run ? _confirmed : new Cursor(_ownStart, _run, 0, 0, 0);
        if (number <= oldest.Number)
            return false;
        if (_reread.Position < oldest.Position || _reread.Number >= number)
            _reread = oldest;

        long next = _reread.Position;
        while (_reader.TryReadNext(ref next, _log.End, out _, out ReadOnlySpan<byte> record) && record[0] != RunStart)
        {
            _reread = _reread with { Position = next, Number = _reread.Number + 1 };
            if (_reread.Number == number)
            {
                var reader = new WireReader(record);
                head = reader.ReadBytes(reader.ReadVarint() - 1);
                body = reader.Rest;
                return true;
            }
        }

        return false;
    }

    /// <summary>Starts again from the oldest unconfirmed command, as on a new session.</summary>
    public void Rewind()
    {
        // The runs that will be entered again count anew, so those that are finished must not count any more.
        if (_sent.Run != _confirmed.Run)
            FinishEarlierRuns();
        _sent = _confirmed;
        _inFlight.Clear();
    }

    /// <summary>Syncs what is unconfirmed and then frees what is confirmed.</summary>
    public IDiskJob BeginSync()
    {
        _confirmedMark.Freeze();
        long needed = _confirmedMark.Value.Position;
        return new SyncJob(this, _log.BeginSync(needed, withMark: true), needed);
    }

    public void Dispose()
    {
        _log.Dispose();
        _confirmedMark.Dispose();
    }

    // Without it, runs that the broker has long forgotten would be sent again as new.
    private void BeginMark(string path)
    {
        if (Saved > 0)
            throw new StorageDamagedException(path, 0, "it no longer says what was confirmed");
        WriteMark();
        _confirmedMark.Freeze();
        _confirmedMark.Sync();
    }

    private bool IsInFlight(ulong run) => _inFlight.Any(bundleEnd => bundleEnd.Run == run);

    private void WriteMark() =>
        _confirmedMark.Write(
            new Watermark(_confirmed.Position, _confirmed.Run, _confirmed.Number | (_confirmed.Run == _droppedFromRun ? DroppedFlag : 0)));

    private void CountInherited(long position, ReadOnlySpan<byte> record)
    {
        if (record[0] == RunStart)
            return;
        if (new WireReader(record).ReadVarint() == RunStart)
            throw new IOException("The outbox has a malformed record with a good checksum. Move the folder away to start empty.");

        Saved++;
        _savedBytes += LogFormat.RecordHeaderBytes + record.Length;
    }

    private void EnterRun(long position, ulong run)
    {
        _runsAhead += Sent > 0 ? 1 : 0;
        _sent = _sent with { Position = position, Run = run, Number = 0 };
        if (Confirmed == Sent)
            _confirmed = _sent;
    }

    // The broker may forget the finished runs once it is told, so no power cut may bring them back.
    private void FinishEarlierRuns()
    {
        if (_runsAhead > 0 && Confirmed > 0)
        {
            _confirmedMark.Freeze();
            _confirmedMark.Sync();
        }

        _runsAhead = 0;
    }

    /// <summary>A place between commands: in the log, in its run, and counted from the oldest that was unconfirmed at opening.</summary>
    private readonly record struct Cursor(long Position, ulong Run, long Number, long Commands, long Bytes)
    {
        public Cursor After(long end, int payloadBytes) =>
            new(end, Run, Number + 1, Commands + 1, Bytes + LogFormat.RecordHeaderBytes + payloadBytes);
    }

    private sealed class SyncJob(OutboxStream stream, IDiskJob logSync, long needed) : IDiskJob
    {
        // The mark goes first: the log skips the segments before it, which then need never be written at all.
        public void Run()
        {
            stream._confirmedMark.Sync();
            logSync.Run();
        }

        public void Complete()
        {
            logSync.Complete();
            stream._log.DeleteBefore(needed);
        }
    }
}
