using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>
/// One MQTT connection without its socket. Its shell adds the bytes that arrive while it <see cref="WantsBytes"/>, takes those that are
/// to be sent, and gives the broker a turn after each.
/// </summary>
internal sealed class MqttConnection : IClientSession
{
    private readonly PacketOutput _output = new();
    private readonly PacketInput _input;
    private readonly AdmissionServices _services;
    private readonly MqttResources _shared;
    private readonly Action<MqttConnection> _schedule;
    private readonly Action _changed;
    private Admission? _admission;
    private ConnectedClient? _client;
    private Linger _linger = new();
    private TimeSpan _silenceLimit;
    private bool _hasInputEnded;
    private Outcome _ending;

    // When it opened, and once it is ending, when that began.
    private Instant _since;

    // How much the client had read when it was last seen to read, or to have nothing to read.
    private (long Taken, Instant At) _reading;

    /// <param name="now">The time.</param>
    /// <param name="peer">The client's address.</param>
    /// <param name="changed">Tells the shell to look at it again. It must not call back.</param>
    /// <param name="schedule">Has <see cref="Advance"/> called.</param>
    /// <param name="services">For admitting the client.</param>
    /// <param name="shared">What all connections share.</param>
    public MqttConnection(
        Instant now, PeerAddress peer, Action changed, Action<MqttConnection> schedule, AdmissionServices services, MqttResources shared)
    {
        Path = new NetworkPath(peer, TakesWakeUps: false, RoundTrip: default, Loss: 0);
        LastHeard = _since = _reading.At = now;
        _changed = changed;
        _schedule = schedule;
        _services = services;
        _shared = shared;
        _input = new PacketInput(shared.ReceiveBudget, Wake);
    }

    public Instant LastHeard { get; private set; }

    public NetworkPath Path { get; }

    public bool HoldsLease => true;

    public bool IsScheduled { get; set; }

    /// <summary>Whether a whole CONNECT has arrived.</summary>
    public bool IsGreeted { get; private set; }

    public bool IsConnected => _client is not null;

    /// <summary>Whether the shell should hang up, once it has sent what is left.</summary>
    public bool IsOver { get; private set; }

    /// <summary>Whether the client has sent something that is not logged yet, such as its last message and its DISCONNECT.</summary>
    public bool IsBusy => !IsClosed && _client is not null && (IsOver || _client.HoldsCommands || !_input.IsEmpty);

    /// <summary>The client's next connection, which waits to take over until this one is not <see cref="IsBusy"/>.</summary>
    public IClientSession? Successor { get; set; }

    /// <summary>Whether the engine has no more use for it.</summary>
    public bool IsClosed { get; private set; }

    public bool WantsBytes => IsOver || _input.WantsBytes;

    /// <summary>How many bytes are worth waking for. While commands are left to gather, a few packets may too.</summary>
    public int BatchBytes => !IsOver && _linger.Holds(_shared.Now) ? _input.BatchBytes : 1;

    public int UnsentBytes => (int)_output.BufferedBytes;

    // A client that the broker does not read gets no answer to its pings, and could have died unnoticed.
    private Outcome Silence => WantsBytes ? new Outcome(ReasonCode.KeepAliveTimeout)
        : new Outcome(ReasonCode.ServerBusy, "it was held back for longer than its keep-alive");

    public void HandleBytes(Instant now, ReadOnlySpan<byte> bytes)
    {
        if (IsOver)
            return;

        _input.Add(bytes);
        LastHeard = now;
        Wake();
    }

    /// <summary>No more bytes will come. Those that have are still handled.</summary>
    public void HandleEnd(Instant now)
    {
        _since = _hasInputEnded || IsOver ? _since : now;
        _hasInputEnded = true;
        Wake();
    }

    public int TakeOutput(Span<byte> destination)
    {
        Wake();
        return _output.Take(destination);
    }

    public void Wake() => _schedule(this);

    public void End(bool reconnect)
    {
        _ending = reconnect ? _ending : new Outcome(ReasonCode.SessionTakenOver);
        Wake();
    }

    public bool TryDeliver(long consumer, in AtMostOnceMessage message)
    {
        Wake();
        return !IsOver && _client?.TryDeliver(consumer, message) == true;
    }

    public void Advance(Instant now)
    {
        if (!IsOver && (_ending.IsFailure ? _ending : Serve(now)) is var outcome && (outcome.IsFailure || _client?.IsLeaving == true))
            HangUp(now, outcome);
        if (IsOver && !IsClosed && _client?.TryLeave(now) != false)
            Close(now);
        if (Successor is not null && !IsBusy)
            Successor.Wake();
        _changed();
    }

    /// <summary>Call about once a second.</summary>
    public void Sweep(Instant now)
    {
        _reading = UnsentBytes == 0 || _output.TakenBytes > _reading.Taken ? (_output.TakenBytes, now) : _reading;
        if ((IsOver || _hasInputEnded) && now - _since > MqttLimits.StallTime)
            Abort(now, new Outcome(ReasonCode.ServerBusy));
        else if (!IsOver && FindOverdue(now) is { IsFailure: true } overdue)
            _ending = overdue;
        if (_client is not { HoldsDeliveries: false } || _ending.IsFailure)
            Wake();
    }

    /// <summary>Ends it without logging that, so that its will waits for its lease.</summary>
    public void Abort(Instant now, Outcome cause)
    {
        if (!IsOver)
            HangUp(now, cause);
        if (!IsClosed)
            Close(now);
        Wake();
        _changed();
    }

    private static int MaxBytesOf(PacketType type) => type switch
    {
        PacketType.Publish => MqttLimits.PublishBytes,
        PacketType.Connect => MqttLimits.ConnectBytes,
        _ => MqttLimits.OtherPacketBytes,
    };

    private Outcome FindOverdue(Instant now) =>
        _client is null && now - _since > MqttLimits.ConnectTime ? new Outcome(ReasonCode.ServerUnavailable,
            !IsGreeted ? "it sent no CONNECT in time"
            : _shared.View.State.Version.HasMqtt ? "its session could not be committed in time"
            : "MQTT takes format version 2, which comes once every member is up and upgraded")
        : _input.IsStalled(now) ? new Outcome(ReasonCode.QuotaExceeded, "it sends a packet too slowly")
        : now - _reading.At > MqttLimits.StallTime ? new Outcome(ReasonCode.QuotaExceeded, "it does not read what it is sent")
        : _client is not null && _silenceLimit > TimeSpan.Zero && now - LastHeard > _silenceLimit ? Silence
        : Outcome.Done;

    private Outcome Serve(Instant now)
    {
        if (_client is null && Admit(now) is var admission && admission != Outcome.Done)
            return admission;

        ConnectedClient client = _client!;
        Outcome outcome = client.Connect(now);
        outcome = outcome.IsFailure ? outcome : client.Report();
        outcome = outcome.IsFailure ? outcome : Receive(now, client);
        outcome = outcome.IsFailure || client.IsLeaving ? outcome : client.Report();
        outcome = outcome.IsFailure || client.IsLeaving ? outcome : client.Deliver(now);
        if (!outcome.IsFailure && !_linger.Holds(now))
            Submit(now, client);
        if (!client.HoldsPublishes)
            _input.ReleaseRoom();
        return outcome;
    }

    private void Submit(Instant now, ConnectedClient client)
    {
        if (!client.TrySubmit(now))
            return;

        Wake();
        if (_linger.HandleSubmitted(now, client.Unconfirmed, waited: client.AwaitsAnswers ? now - LastHeard : TimeSpan.Zero))
            _shared.Lingering.Enqueue((_linger.Until, this));
    }

    private Outcome Admit(Instant now)
    {
        if (_admission is null)
        {
            if (Peek(now, out FixedHeader header, out ReadOnlySpan<byte> packet) is var arrival && arrival != Outcome.Done)
                return arrival;

            var reader = new MqttReader(packet);
            ConnectPacket connect = ConnectPacket.Read(ref reader);
            reader.Require(header.HasValidFlags || connect.Version == MqttVersion.V31);
            if (reader.Failed)
                return Outcome.OfBad(PacketType.Connect, reader.Error);

            _input.Consume(header);
            IsGreeted = true;
            _output.Version = connect.Version;
            _output.MaxPacketBytes = connect.MaximumPacketSize;
            _silenceLimit = TimeSpan.FromSeconds(1.5 * connect.KeepAliveSeconds);
            _admission = new Admission(connect, this, _services, _shared);
        }

        Outcome outcome = _admission.Advance(now, _output);
        if (outcome != Outcome.Done)
            return outcome;

        (_client, _admission, LastHeard) = (_admission.Client, null, now);
        return _output.BufferedBytes > 0
            ? outcome : new Outcome(ReasonCode.PacketTooLarge, "its Maximum Packet Size is too small for a CONNACK");
    }

    private Outcome Receive(Instant now, ConnectedClient client)
    {
        while (!client.IsLeaving && (_output.HasRoomForAnswers || _hasInputEnded))
        {
            if (Peek(now, out FixedHeader header, out ReadOnlySpan<byte> packet) is var arrival && arrival != Outcome.Done)
                return arrival;

            Outcome outcome = client.Handle(now, header, packet);
            if (outcome.IsFailure || (outcome.IsLater && !client.TrySubmit(now)))
                return outcome;
            if (!outcome.IsLater)
                _input.Consume(header);
        }

        return Outcome.Done;
    }

    private Outcome Peek(Instant now, out FixedHeader header, out ReadOnlySpan<byte> packet)
    {
        packet = default;
        header = _input.PeekHeader();
        bool hasHeader = header.HeaderBytes > 0;
        return hasHeader && !IsGreeted && header.Type != PacketType.Connect
                ? new Outcome(
                    ReasonCode.ProtocolError, "it did not begin with MQTT's CONNECT. It may be meant for a port with TLS or WebSocket")
            : header.RemainingBytes < 0 ? Outcome.OfBad(header.Type, ReasonCode.MalformedPacket)
            : header.PacketBytes > MaxBytesOf(header.Type) ? new Outcome(
                ReasonCode.PacketTooLarge, $"its packet has {header.PacketBytes} bytes, and the limit is {MaxBytesOf(header.Type)}")
            : hasHeader && _input.TryPeek(now, header, out packet) ? Outcome.Done
            : _hasInputEnded ? new Outcome(ReasonCode.UnspecifiedError)
            : Outcome.Later;
    }

    private void HangUp(Instant now, Outcome outcome)
    {
        if (outcome.Cause is { } cause)
        {
            bool isLogin = outcome.Code is ReasonCode.BadUserNameOrPassword or ReasonCode.ConnectionRateExceeded
                || (outcome.Code == ReasonCode.NotAuthorized && _client is null);
            string subject = _client is null ? Path.Peer.ToEndPoint().Address.ToString() : Scope.Label(_client.Name);
            _shared.Note(isLogin ? IncidentKind.KeyRejected : IncidentKind.Disconnected, subject, cause);
        }

        // A client that has only closed its own direction is owed no reason.
        if (outcome.IsFailure && outcome != new Outcome(ReasonCode.UnspecifiedError))
        {
            if (_client is null)
                _output.WriteRefusal(outcome.Code);
            else
                _output.WriteDisconnect(outcome.Code);
        }

        if (outcome.Code is ReasonCode.ServerBusy or ReasonCode.KeepAliveTimeout)
            _client?.DiscardPublishes();
        (IsOver, _since) = (true, now);
    }

    private void Close(Instant now)
    {
        IsClosed = true;
        _admission?.Abandon(now);
        _client?.Close();
        _input.Close();
    }
}
