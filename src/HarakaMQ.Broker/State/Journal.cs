using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.State;

/// <summary>Is shown a record as it enters a log here, before it is committed.</summary>
internal delegate void ArrivalHandler(LogPosition at, in LogRecord record);

/// <summary>
/// The logs and the state that follows from them. A record reaches the state machine only when a cut has committed it. Since
/// clients are confirmed nothing but state, nothing is confirmed or delivered that a power cut or a dead member could undo.
/// </summary>
internal sealed class Journal : IDisposable
{
    // Bounds how long one sync, and applying its records, can take.
    public const int MaxUnsyncedBytes = 4 * 1024 * 1024;

    // What a record and a cut cost a restart beyond their bytes.
    private const int RecordOverheadBytes = 64;
    private const int CutOverheadBytes = 1024;

    // More than a queue can give out, so that the floor of each start is above all offsets before it.
    private const int OffsetsPerMicrosecond = 64;

    private readonly PackBuffer _buffer = new();
    private readonly Dictionary<ulong, long> _applied = [];
    private readonly CutMerger _merger = new();
    private readonly StateMachine _machine;
    private long _unloggedFloor;

    public Journal(IFileSystem files, BrokerOptions options, MemberFile member, CheckpointStore checkpoints, ILogger logger)
    {
        RepairJournal.CheckFinished(files, options.Directory);
        Snapshot? snapshot = checkpoints.LoadNewest();
        Restored = snapshot?.Needs;
        Logs = new LogSet(files, options, member.Id, Restored, logger);
        try
        {
            State = new BrokerState(new BacklogPages(Logs.Index, options.PageSpans));
            snapshot?.Restore(State);
            State.FindExpiries();
            Messages = new MessageStore(Logs);
            _machine = new StateMachine(State, Messages);
            (AppliedCut, ClusterConfig) = (Restored?.Cut ?? default, Restored?.ClusterConfig);
            foreach ((ulong origin, LogNeeds needs) in Restored?.Logs ?? [])
                _applied[origin] = needs.From;
            if (options.Cluster is null)
                ApplySynced(keepEffects: false);

            // What was replayed has been counted by an earlier run.
            State.Context.Counts = new MessageCounts();
            Clock = new LogClock(State.Time > 0 ? State.Time + 1 : options.StartDate, isAnchored: State.Time > 0);
            Pending = new PendingRecords(this);
            NoteTentativeRecords();
        }
        catch
        {
            Logs.Dispose();
            throw;
        }

        _unloggedFloor = FloorAt(options.StartDate);
    }

    public BrokerState State { get; }

    public LogSet Logs { get; }

    /// <summary>This broker's own log.</summary>
    public SegmentLog Log => Logs.Own.Log;

    /// <summary>The origin of this broker's own log.</summary>
    public ulong Self => Logs.Own.Origin;

    public LogClock Clock { get; }

    public PendingRecords Pending { get; }

    public MessageStore Messages { get; }

    public Effects Effects => _machine.Effects;

    public ArrivalHandler? Arrived { get; set; }

    /// <summary>What the checkpoint that this broker started from still needs.</summary>
    public CheckpointNeeds? Restored { get; }

    public CutId AppliedCut { get; private set; }

    /// <summary>The members as of <see cref="AppliedCut"/>.</summary>
    public ClusterConfig? ClusterConfig { get; private set; }

    /// <summary>The position before which every record of this broker's own log has been applied.</summary>
    public long Applied => AppliedIn(Self);

    /// <summary>How much work replaying has to do for all that this run has applied, in bytes.</summary>
    public long ReplayBytes { get; private set; }

    /// <summary>Whether more publishes may be appended before the next sync ends.</summary>
    public bool HasRoom => Log.UnsyncedBytes < MaxUnsyncedBytes;

    public static long FloorAt(long date) => date * OffsetsPerMicrosecond;

    public long AppliedIn(ulong origin) => _applied.GetValueOrDefault(origin, LogFormat.FirstPosition);

    /// <summary>What a checkpoint would need if it were taken now.</summary>
    public CheckpointNeeds Needs() => new(
        AppliedCut,
        ClusterConfig,
        _applied.ToDictionary(log => log.Key, log => new LogNeeds(log.Value, State.Context.LogUse.In(log.Key))),
        new LogNeeds(Logs.Index.End, State.Context.Pages.Use.In(0)));

    /// <summary>Stamps and appends a record. It has been applied when <see cref="Applied"/> is past the position returned.</summary>
    public long Append(Instant now, in LogRecord record)
    {
        // Not written at the start itself, so that a broker that is turned away by its cluster leaves its folder as it was.
        if (_unloggedFloor != 0)
        {
            (long floor, _unloggedFloor) = (_unloggedFloor, 0);
            Append(now, new LogRecord { Kind = RecordKind.Start, Client = "", Floor = floor });
        }

        long position = Log.Append((record with { Stamp = Clock.Stamp(now) }).WriteHeader(_buffer), record.Bundle);
        Pending.Note(position, record);
        Arrived?.Invoke(new LogPosition(Self, position), record);
        return position;
    }

    /// <summary>Appends the next record of another member's log.</summary>
    public void AppendCopy(MemberLog copy, ReadOnlySpan<byte> payload)
    {
        long position = copy.Log.Append(default, payload);
        Arrived?.Invoke(new LogPosition(copy.Origin, position), LogRecord.Read(_buffer, payload));
    }

    /// <summary>A position of a cut that is not synced here yet. The cut can be applied if there is none.</summary>
    public LogPosition? FindMissing(Cut cut)
    {
        foreach (LogPosition end in cut.Positions)
        {
            if (Logs.FindOrCreate(end.Origin).Log.Synced < end.Position)
                return end;
        }

        return null;
    }

    /// <summary>Applies the next cut of a cluster.</summary>
    public void Apply(CutId id, Cut cut)
    {
        ApplyRecords(cut, keepEffects: true);
        (AppliedCut, ClusterConfig) = (id, cut.ClusterConfig ?? ClusterConfig);
        ReplayBytes += CutOverheadBytes;
        TrimBuffers();
    }

    /// <summary>A standalone broker is its own majority, so each sync is a cut. True if there was anything to apply.</summary>
    public bool ApplySynced(bool keepEffects = true)
    {
        long committed = Log.Synced;
        if (Applied == committed)
            return false;

        ApplyRecords(new Cut(0, [new LogPosition(Self, committed)]), keepEffects);
        return true;
    }

    /// <summary>Lets go of buffers that large messages made grow.</summary>
    public void TrimBuffers()
    {
        foreach (MemberLog member in Logs.All)
        {
            member.Committed.Trim();
            member.Messages.Trim();
        }
    }

    public void Dispose() => Logs.Dispose();

    private void ApplyRecords(Cut cut, bool keepEffects)
    {
        foreach ((ulong origin, long end) in cut.Positions)
        {
            _merger.Add(Logs[origin], AppliedIn(origin), end);
            _applied[origin] = end;
        }

        while (_merger.TryTake(out LogPosition at, out ReadOnlySpan<byte> payload))
        {
            _machine.Apply(at, payload, cut.Time);
            ReplayBytes += payload.Length + RecordOverheadBytes;
            if (!keepEffects)
                Effects.Clear();
        }
    }

    private void NoteTentativeRecords()
    {
        for (long cursor = Applied; Logs.Own.Committed.TryReadNext(ref cursor, Log.End, out long position, out ReadOnlySpan<byte> payload);)
        {
            LogRecord record = LogRecord.Read(_buffer, payload);
            Pending.Note(position, record);
            Clock.LastStamp = record.Stamp;
        }
    }
}
