using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.State;

/// <summary>
/// The log and the state that follows from it. A record is committed once it is synced, and reaches the state machine only
/// then. Since clients are told nothing but state, nothing is confirmed or delivered that a power cut could undo.
/// </summary>
internal sealed class Journal : IDisposable
{
    // Bounds how long one sync, and applying its records, can take.
    private const int MaxUncommittedBytes = 4 * 1024 * 1024;

    // What a record costs a restart beyond its bytes.
    private const int ReplayOverheadBytes = 64;

    // More than a queue can give out, so that the floor of each start is above all offsets before it.
    private const int OffsetsPerMicrosecond = 64;

    private readonly PackBuffer _buffer = new();
    private readonly StateMachine _machine;
    private readonly SegmentLog _index;
    private readonly LogReader _committedReader;
    private readonly long _stampAtStart;
    private Instant? _startedAt;
    private long _uncommittedBytes;

    public Journal(IFileSystem files, BrokerOptions options, CheckpointStore checkpoints, ILogger logger)
    {
        Snapshot? snapshot = checkpoints.LoadNewest();
        var logOptions = new LogOptions(options.SegmentBytes);
        _index = Open(files, Path.Combine(options.Directory, "index"), logOptions, snapshot?.Needs.Index);
        try
        {
            Restored = snapshot?.Needs;
            Log = Open(files, Path.Combine(options.Directory, "log"), logOptions, Restored?.Log);
            if (Log.CutNotice is { } notice)
                logger.LogTailCut(notice);

            State = new BrokerState(new BacklogPages(_index, options.PageSpans));
            snapshot?.Restore(State);
            Messages = new MessageStore(Log);
            _machine = new StateMachine(State, Messages);
            _committedReader = Log.CreateReader(readAheadBytes: 128 * 1024);
            Applied = Restored?.Log.From ?? LogFormat.FirstPosition;
            ApplyCommitted(keepEffects: false);
        }
        catch
        {
            Log?.Dispose();
            _index.Dispose();
            throw;
        }

        _uncommittedBytes = 0;
        _stampAtStart = State.Time > 0 ? State.Time + 1 : options.StartDate;
        Log.Append(new LogRecord
        {
            Kind = RecordKind.Start,
            Stamp = _stampAtStart,
            Client = "",
            Floor = options.StartDate * OffsetsPerMicrosecond,
        }.WriteHeader(_buffer));
    }

    public BrokerState State { get; }

    public SegmentLog Log { get; }

    public MessageStore Messages { get; }

    public Effects Effects => _machine.Effects;

    /// <summary>What the checkpoint that this broker started from still needs.</summary>
    public CheckpointNeeds? Restored { get; }

    /// <summary>The position before which every record has been applied.</summary>
    public long Applied { get; private set; }

    /// <summary>How much work replaying has to do for all that this run has applied, in bytes.</summary>
    public long ReplayBytes { get; private set; }

    /// <summary>Whether more publishes may be appended before the next sync ends.</summary>
    public bool HasRoom => _uncommittedBytes < MaxUncommittedBytes;

    public long DiskBytes => Log.Bytes + _index.Bytes;

    /// <summary>Log time: the last committed stamp, plus monotonic time since the broker started.</summary>
    public long StampAt(Instant now) => _stampAtStart + ((now - (_startedAt ??= now)).Ticks / TimeSpan.TicksPerMicrosecond);

    /// <summary>Stamps and appends a record. It has been applied when <see cref="Applied"/> is past the position returned.</summary>
    public long Append(Instant now, in LogRecord record)
    {
        ReadOnlySpan<byte> header = (record with { Stamp = StampAt(now) }).WriteHeader(_buffer);
        _uncommittedBytes += header.Length + record.Bundle.Length;
        return Log.Append(header, record.Bundle);
    }

    public IDiskJob? PollSync() => !Log.IsSyncing && Log.End > Log.Synced ? Log.BeginSync() : null;

    /// <summary>Applies what has been synced since the last call. True if there was any.</summary>
    public bool ApplyCommitted(bool keepEffects = true)
    {
        long committed = Log.Synced;
        if (Applied == committed)
            return false;

        for (long cursor = Applied; _committedReader.TryReadNext(ref cursor, committed, out long position, out ReadOnlySpan<byte> payload);)
        {
            _machine.Apply(position, payload);
            ReplayBytes += payload.Length + ReplayOverheadBytes;
            _uncommittedBytes -= payload.Length;
            if (!keepEffects)
                Effects.Clear();
        }

        Applied = committed;
        return true;
    }

    /// <summary>Lets go of buffers that large messages made grow.</summary>
    public void TrimBuffers()
    {
        _committedReader.Trim();
        Messages.Trim();
    }

    public void Dispose()
    {
        Log.Dispose();
        _index.Dispose();
    }

    // Found now, a missing file stops the start. Found later, it would stop a broker that clients rely on.
    private static SegmentLog Open(IFileSystem files, string directory, LogOptions options, LogNeeds? needs)
    {
        foreach (int segment in needs?.References.Keys.Append(LogFormat.SegmentOf(needs.From)) ?? [])
        {
            if (Path.Combine(directory, LogFormat.FileName(segment)) is var path && files.LengthOf(path) is null)
                throw new StorageDamagedException(path, 0, "the file is missing");
        }

        return SegmentLog.Open(files, directory, options, needs?.From ?? 0);
    }
}
