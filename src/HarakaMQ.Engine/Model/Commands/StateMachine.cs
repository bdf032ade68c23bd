using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>
/// Applies committed records. The same records give the same state, on replay and on every member. It pauses within a record where it
/// needs something from disk or has used up its turn, and where it pauses does not change the result.
/// </summary>
internal sealed class StateMachine
{
    private const int MaxKeptBufferBytes = 256 * 1024;

    // A raise that was stranded on an isolated master must not take effect after a member has gone back to an older release, nor a
    // handover pause a client long after its successor gave up.
    private const long PromptMicroseconds = 10_000_000;

    private readonly BrokerState _state;
    private readonly IMessageSource _messages;
    private readonly Router _router;
    private readonly ClientRuns _runs;
    private readonly OperatorCommands _operator;
    private readonly KeyCommands _keys;
    private readonly BundleApplier _bundle;
    private readonly PackBuffer _buffer = new();

    // The record is copied, because the cache may drop it while the machine is paused.
    private byte[] _payload = [];
    private int _payloadLength;
    private int _bundleStart;
    private LogPosition _at;
    private Stage _stage;
    private bool _isStepPaused;
    private Redrive? _redrive;

    public StateMachine(BrokerState state, IMessageSource messages)
    {
        _state = state;
        _messages = messages;
        _router = new Router(state, messages);
        Effects = new Effects([], state.Context.Assignments);
        var topology = new TopologyCommands(state);
        var consumers = new ConsumerCommands(state, topology);
        var mqtt = new MqttSessions(state, topology, consumers, _router);
        _runs = new ClientRuns(state, consumers, _router, mqtt);
        _operator = new OperatorCommands(state, consumers, Effects);
        _keys = new KeyCommands(state, _runs);
        _bundle = new BundleApplier(state, _router, topology, consumers, _runs, mqtt, Effects);
    }

    // The queues are drained before each step of each stage.
    private enum Stage
    {
        AtRest,
        Header,
        Commands,
        Redrive,
        Ending,
    }

    public Effects Effects { get; }

    public bool IsAtRest => _stage == Stage.AtRest;

    /// <summary>
    /// The client whose record is half applied. Its command numbers are ahead of its results, so it must not be confirmed yet.
    /// </summary>
    public ClientRecord? BusyClient { get; private set; }

    private long DeletedSoFar => _state.Context.Incidents.TotalOf(IncidentKind.Deleted);

    /// <summary>Takes the next record. <see cref="Resume"/> applies it.</summary>
    /// <param name="at">Where the record is.</param>
    /// <param name="payload">The record.</param>
    /// <param name="cutTime">Stands in for its stamp unless zero, so that a member's bad clock expires nothing.</param>
    public void Begin(LogPosition at, ReadOnlySpan<byte> payload, long cutTime)
    {
        Invariant.Assert(IsAtRest, "Records are applied one at a time.");
        if (payload.Length > _payload.Length)
            _payload = GC.AllocateUninitializedArray<byte>(Math.Max(payload.Length, Math.Min(2 * _payload.Length, MaxKeptBufferBytes)));
        payload.CopyTo(_payload);
        _payloadLength = payload.Length;
        _at = at;
        _stage = Stage.Header;

        LogRecord record = LogRecord.Read(_buffer, payload);
        _bundleStart = payload.Length - record.Bundle.Length;
        _state.Context.BundleBytes = record.Bundle.Length;
        _state.Context.Date = record.DateOrStamp;
        _state.Time = Math.Max(_state.Time + 1, cutTime == 0 ? record.Stamp : cutTime);
        _state.Context.Floor = Math.Max(_state.Context.Floor, record.Floor);
        _state.ScheduleExpired();
    }

    /// <summary>Goes on with the record. False if it paused: for the disk, or with no <paramref name="steps"/> left.</summary>
    public bool Resume(ref int steps)
    {
        for (; _stage != Stage.AtRest; steps--)
        {
            if (steps <= 0)
                return false;

            // Never drain before retrying a paused step: a member that did not pause there would get another state.
            if (!_isStepPaused && !_router.TryDrain(ref steps))
                return false;
            _isStepPaused = !TryStep();
            if (_isStepPaused)
                return false;
        }

        return true;
    }

    /// <summary>Lets go of a buffer that a large record made grow.</summary>
    public void Trim()
    {
        if (IsAtRest && _payload.Length > MaxKeptBufferBytes)
            _payload = [];
    }

    private bool TryStep()
    {
        if (_stage == Stage.Header)
            return TryApply(LogRecord.Read(_buffer, _payload.AsSpan(0, _payloadLength)));

        if (_stage == Stage.Commands)
        {
            bool hasApplied = _bundle.TryApplyNext(_payload.AsSpan(_bundleStart.._payloadLength));
            _stage = _bundle.IsDone ? Stage.Ending : Stage.Commands;
            return hasApplied;
        }

        if (_stage == Stage.Redrive)
            return TryRedrive(_redrive!);

        if (BusyClient is { } client)
            Effects.Clients.Add(client);
        BusyClient = null;
        _stage = Stage.AtRest;
        return true;
    }

    private bool TryApply(in LogRecord record)
    {
        ClientRecord? client = _state.FindClient(record.Client);
        if (client is not null && !_runs.TryLoadWill(client, record.Kind))
            return false;

        _stage = Stage.Ending;
        switch (record.Kind)
        {
            case RecordKind.Revoke or RecordKind.RevokeKeepingQueues or RecordKind.Unrevoke or RecordKind.RevokeId or RecordKind.UnrevokeId:
                long deleted = DeletedSoFar;
                _keys.Apply(record);
                Effects.Outcomes.Add((_at, DeletedSoFar - deleted));
                Effects.HaveKeysChanged = true;
                break;
            case RecordKind.SetUser:
                Effects.Outcomes.Add((_at, _keys.TrySetUser(record) ? 0 : null));
                Effects.HaveKeysChanged = true;
                break;
            case RecordKind.Purge or RecordKind.Delete or RecordKind.Limit or RecordKind.KeepHistory:
                Effects.Outcomes.Add((_at, _operator.Apply(record)));
                break;
            case RecordKind.Redrive:
                _redrive = OperatorCommands.IsStale(_state, record) ? null
                    : client is null ? Redrive.Begin(_state, record.Queue)
                    : Redrive.Begin(_state, client, record.Queue);
                _stage = _redrive is null ? Stage.Ending : Stage.Redrive;
                break;
            case RecordKind.Narrow:
                if (client is not null)
                    _keys.Narrow(client, record);
                break;
            case RecordKind.Handover:
                if (client is not null && _state.Time - record.Stamp <= PromptMicroseconds)
                    Effects.Handovers.Add((client.Name, record.Run));
                break;
            case RecordKind.Tick or RecordKind.Start or RecordKind.VerifyState:
                ApplyVersion(record);
                break;
            default:
                ApplyToClient(record, client);
                break;
        }

        return true;
    }

    private bool TryRedrive(Redrive redrive)
    {
        if (!redrive.TryStep(_messages))
            return false;

        if (redrive.IsDone)
        {
            Effects.Outcomes.Add((_at, redrive.Returned));
            _redrive = null;
            _stage = Stage.Ending;
        }

        return true;
    }

    private void ApplyVersion(in LogRecord record)
    {
        bool isStaleRaise = record.Kind == RecordKind.Tick && _state.Time - record.Stamp > PromptMicroseconds;
        if (record.Version > _state.Version.Number && !isStaleRaise)
            _state.Version = MachineVersion.Supported(record.Version);
        if (_state.Version.HasSubscriptionSettings)
            AddBuiltIn(Names.RequestExchange, ExchangeKind.Topic);
        if (_state.Version.HasAmqp)
        {
            AddBuiltIn("amq.headers", ExchangeKind.Headers);
            AddBuiltIn("amq.match", ExchangeKind.Headers);
        }

        if (record.Kind == RecordKind.VerifyState)
            _state.VerifyRequestedAt = _state.Time;
    }

    private void AddBuiltIn(string name, ExchangeKind kind)
    {
        if (_state.FindExchange(name) is null)
            _state.AddExchange(new Exchange(name, kind, durable: true, autoDelete: false));
    }

    private void ApplyToClient(in LogRecord record, ClientRecord? client)
    {
        ulong keyId = record.Kind == RecordKind.Hello ? record.ConnectRecord.KeyId : client?.KeyId ?? 0;
        bool isStale = record.Kind == RecordKind.ForgetNow && OperatorCommands.IsStale(_state, record);
        bool isRevoked = record.Kind is not (RecordKind.Forget or RecordKind.ForgetNow)
            && _state.Revoked.Count > 0 && _state.Revoked.Covers(client?.Key ?? Scope.KeyOf(record.Client), keyId);
        if (isRevoked || isStale || !ClientRuns.TakesEffect(record, _at.Origin, client))
        {
            // What a client logged after this must be fenced too, even if an undo or a new key comes between. Otherwise a later run's
            // bundles would overtake this one, and those after a revoked key's hello would pass as the former key's.
            bool breaksChain = isRevoked && record.Kind is RecordKind.Hello or RecordKind.Bundle && _state.Version.TracksKeys;
            if (breaksChain && client?.Host == _at.Origin)
                client.ThrottledAt = _state.Time;
            if (record.Kind is RecordKind.Hello or RecordKind.Bundle)
                Effects.Fenced.Add((record.Client.ToString(), _at));
            return;
        }

        BusyClient = client = record.Kind == RecordKind.Hello ? _runs.Connect(record, _at.Origin) : client!;
        client.LastSeen = _state.Time;
        switch (record.Kind)
        {
            case RecordKind.Bundle:
                _bundle.Begin(client, _at, record);
                _stage = Stage.Commands;
                break;
            case RecordKind.ExpireLease:
                _runs.ExpireLease(client);
                Effects.ExpiredLeases.Add((client.Name, _at.Origin));
                break;
            case RecordKind.ReleaseResults:
                _runs.ReleaseResults(client, record.Stream, record.Header.Run, through: record.Header.Confirmed);
                break;
            case RecordKind.Forget or RecordKind.ForgetNow:
                long deleted = DeletedSoFar;
                _runs.Forget(client);
                Effects.Outcomes.Add((_at, DeletedSoFar - deleted));
                break;
        }
    }
}
