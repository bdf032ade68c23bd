using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Commands;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// The logs and the state that follows from them. A record is applied only when a cut has committed it. Confirms and deliveries come from
/// the state alone, so a power failure or a dead member can undo none of them.
/// </summary>
internal sealed class Journal : IDisposable
{
    // Bounds how long one sync can take.
    public const int MaxUnsyncedBytes = 4 * 1024 * 1024;

    // What a record and a cut cost a restart beyond their bytes.
    private const int RecordOverheadBytes = 64;
    private const int CutOverheadBytes = 1024;
    // An entry of a page is a few bytes, and costs a restart about as much as a small record.
    private const int PageCostFactor = 4;
    private const int BytesPerStep = 128;

    // More than a queue can give out, so that the floor of each start is above all offsets before it.
    private const int OffsetsPerMicrosecond = 64;

    private readonly PackBuffer _buffer = new();
    private readonly Dictionary<ulong, long> _applied = [];
    private readonly EngineOptions _options;
    private readonly CutMerger _merger;
    private readonly StateMachine _machine;
    private long _unloggedFloor;
    private long _recordBytes;

    // The cut that is being applied, and the end of the record that the state machine has in hand.
    private (CutId Id, Cut Cut)? _applying;
    private LogPosition _recordEnd;
    private int _steps;
    private int _stateReaders;
    private bool _isPauseWanted;

    /// <summary>Recovers the folder. <paramref name="self"/> is the origin of this broker's own log, and zero if it stands alone.</summary>
    public Journal(IFileSystem files, EngineOptions options, ulong self, CheckpointStore checkpoints, ILogger logger)
    {
        _options = options;
        RepairJournal.CheckFinished(files, options.Directory);
        Snapshot? snapshot = checkpoints.LoadNewest(self);
        Restored = snapshot?.Needs;
        Logs = new LogSet(files, options, self, Restored, rewindsIndex: !checkpoints.HasPassedOver, logger);
        try
        {
            State = new BrokerState(new BacklogPages(Logs.Index, Logs.Cache, options.PageSpans), options.DeliveryEntries);
            snapshot?.Restore(State);
            State.FindExpiries();
            Messages = new MessageStore(Logs);
            _merger = new CutMerger(Logs.Cache);
            _machine = new StateMachine(State, Messages);
            AppliedCut = Restored?.Cut ?? default;
            AppliedTime = State.Time;
            ClusterConfig = Restored?.ClusterConfig;
            foreach ((ulong origin, LogNeeds needs) in Restored?.Logs ?? [])
                _applied[origin] = needs.From;

            ApplyAllInline();

            // What was replayed has been counted by an earlier run.
            State.Context.Counts = default;
            State.Context.Incidents.Clear();
            Clock = new LogClock(State.Time > 0 ? State.Time + 1 : options.StartDate, isAnchored: State.Time > 0, options.DateShift);
            Pending = new PendingRecords(this);
            NoteTentativeRecords();
        }
        catch
        {
            Logs.Dispose();
            throw;
        }

        _unloggedFloor = FloorAt(options.StartDate);
        Logs.Cache.LoadsInline = false;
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

    /// <inheritdoc cref="StateMachine.BusyClient"/>
    public ClientRecord? BusyClient => _machine.BusyClient;

    /// <summary>What the checkpoint that this broker started from still needs.</summary>
    public CheckpointNeeds? Restored { get; }

    /// <summary>The last cut that was applied whole.</summary>
    public CutId AppliedCut { get; private set; }

    /// <summary>The log time of the last record that was applied whole.</summary>
    public long AppliedTime { get; private set; }

    public MachineVersion Version => State.Version;

    /// <inheritdoc cref="EngineOptions.MaxVersion"/>
    public int MaxVersion => _options.MaxVersion;

    /// <summary>The members as of <see cref="AppliedCut"/>.</summary>
    public ClusterConfig? ClusterConfig { get; private set; }

    /// <summary>The position before which every record of this broker's own log has been applied.</summary>
    public long Applied => AppliedIn(Self);

    /// <summary>How much work replaying has to do for all that this run has applied, in bytes.</summary>
    public long ReplayBytes => _recordBytes + (PageCostFactor * State.Context.Pages.StoredBytes);

    /// <summary>Whether more publishes may be appended before the next sync ends.</summary>
    public bool HasRoom => Log.UnsyncedBytes < MaxUnsyncedBytes;

    /// <summary>Whether the state is between two cuts.</summary>
    public bool IsAtRest => _applying is null;

    /// <summary>Whether the next turn could begin a cut, because no disk job is reading the state.</summary>
    public bool IsReady => IsAtRest && _stateReaders == 0;

    /// <summary>Whether the last turn left work that needs no disk, so that the next is due at once.</summary>
    public bool HasWorkLeft => IsAtRest ? IsReady && HasUnappliedSync : _steps <= 0;

    private bool HasUnappliedSync => !_options.IsClustered && Applied < Log.Synced;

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
        // The start record waits for the first append, so that a broker that its cluster rejects leaves its folder as it was.
        if (_unloggedFloor != 0)
        {
            long floor = _unloggedFloor;
            _unloggedFloor = 0;
            Append(now, new LogRecord { Kind = RecordKind.Start, Client = "", Floor = floor });
        }

        long date = record.Kind is RecordKind.Bundle or RecordKind.KeepHistory && Version.HasDates ? Clock.DateAt(now) : 0;
        ReadOnlySpan<byte> header = (record with { Stamp = Clock.Stamp(now), Date = date }).WriteHeader(_buffer);
        Invariant.Assert(header.Length <= LogRecord.MaxHeaderBytes, "A record's header is no longer than what is read of it.");
        long position = Log.Append(header, record.Bundle);
        Pending.Note(position, record);
        return position;
    }

    /// <summary>A position of a cut that is not synced here yet. The cut can be applied if there is none.</summary>
    public LogPosition? FindMissing(Cut cut)
    {
        foreach (LogPosition end in cut.Positions)
        {
            if (!(Logs.FindOrOpen(end.Origin)?.Log.Synced >= end.Position))
                return end;
        }

        return null;
    }

    /// <summary>Gives the state machine a turn, in which <see cref="TryFinishCut"/> and <see cref="Begin"/> alternate.</summary>
    public void StartTurn()
    {
        _steps = _options.StepsPerTurn;
        _isPauseWanted &= !IsAtRest;
    }

    /// <summary>Whether another cut may begin in this turn.</summary>
    public bool MayBegin() => IsReady && !_isPauseWanted && _steps > 0;

    /// <summary>Takes the next committed cut.</summary>
    public void Begin(CutId id, Cut cut)
    {
        Invariant.Assert(IsAtRest, "Cuts are applied one at a time.");
        Invariant.Assert(!_options.IsClustered || id.Index == AppliedCut.Index + 1, "Cuts are applied in order, with no gap.");
        _applying = (id, cut);
        foreach ((ulong origin, long end) in cut.Positions)
        {
            Invariant.Assert(AppliedIn(origin) <= end && end <= Logs[origin].Log.Synced, "A cut names only new records that are on disk.");
            _merger.Add(Logs[origin], AppliedIn(origin), end);
        }
    }

    /// <summary>Applies what is left of the current cut, if there is one. False if the turn is used up, or the disk is awaited.</summary>
    public bool TryFinishCut()
    {
        if (_applying is not var (id, cut))
            return true;

        while (!_machine.IsAtRest || !_merger.IsEmpty)
        {
            if ((_machine.IsAtRest && !TryBeginRecord(cut.Time)) || !_machine.Resume(ref _steps))
                return false;
            _applied[_recordEnd.Origin] = _recordEnd.Position;
            AppliedTime = State.Time;
        }

        foreach ((ulong origin, long end) in cut.Positions)
            _applied[origin] = end;
        _applying = null;
        _steps--;
        AppliedCut = id;
        ClusterConfig = cut.ClusterConfig ?? ClusterConfig;
        _recordBytes += _options.IsClustered ? CutOverheadBytes : 0;
        return true;
    }

    /// <summary>A standalone broker's turn. It is its own majority, so each sync is a cut.</summary>
    public void ApplySynced()
    {
        StartTurn();
        while (TryFinishCut() && MayBegin() && HasUnappliedSync)
            BeginSyncedCut();
    }

    /// <summary>
    /// Finishes the current cut, and applies a standalone broker's synced records, on this thread. For a start or a stop.
    /// </summary>
    public void ApplyAllInline()
    {
        Logs.Cache.LoadsInline = true;
        while (!IsAtRest || HasUnappliedSync)
        {
            if (IsAtRest)
                BeginSyncedCut();
            StartTurn();
            TryFinishCut();
            Effects.Clear();
        }
    }

    /// <summary>
    /// Makes a disk job that reads the whole state off the lock. No cut is applied until the job ends. Returns null while a cut is half
    /// applied, and holds the next cut back: ask again after the next turn.
    /// </summary>
    public IDiskJob? PollStateRead(Action read, Action done)
    {
        _isPauseWanted = !IsAtRest;
        if (_isPauseWanted)
            return null;

        _stateReaders++;
        return new DiskJob(read, () =>
        {
            _stateReaders--;
            done();
        });
    }

    /// <summary>Lets go of memory that is idle, or that large messages took.</summary>
    public void TrimBuffers()
    {
        _machine.Trim();
        Logs.Cache.Trim();
    }

    public void Dispose() => Logs.Dispose();

    private void BeginSyncedCut() => Begin(default, new Cut(0, [new LogPosition(Self, Log.Synced)]));

    private bool TryBeginRecord(long cutTime)
    {
        if (!_merger.TryTake(out LogPosition at, out ReadOnlySpan<byte> payload))
            return false;

        _machine.Begin(at, payload, cutTime);
        _recordEnd = at with { Position = at.Position + LogFormat.RecordHeaderBytes + payload.Length };
        _steps -= payload.Length / BytesPerStep;
        _recordBytes += payload.Length + RecordOverheadBytes;
        return true;
    }

    private void NoteTentativeRecords()
    {
        LogReader reader = Log.CreateReader(readAheadBytes: 128 * 1024);
        for (long cursor = Applied; reader.TryReadNext(ref cursor, Log.End, out long position, out ReadOnlySpan<byte> payload);)
        {
            LogRecord record = LogRecord.Read(_buffer, payload);
            Pending.Note(position, record);
            Clock.LastStamp = record.Stamp;
        }
    }
}
