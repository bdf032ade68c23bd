using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Broker.Management;
using HarakaMQ.Engine;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Serves MQTT 3.1, 3.1.1 and 5: keeps the connections, and gives those that are woken their turns.</summary>
internal sealed class MqttFrontEnd
{
    // So that a message to a whole fleet holds nobody else up for long.
    private const int ConnectionsPerTurn = 256;

    private static readonly TimeSpan SweepInterval = TimeSpan.FromSeconds(1);

    private readonly HashSet<MqttConnection> _connections = [];
    private readonly Queue<MqttConnection> _woken = new();
    private readonly AdmissionServices _services;
    private readonly MqttResources _shared;
    private readonly BrokerView _view;
    private readonly Action<MqttConnection> _schedule;
    private Instant _sweepAt = Instant.LongAgo;
    private bool _hasLeft;

    public MqttFrontEnd(MessageEngine engine, BrokerView view, RandomSource random)
    {
        Logins? logins = view.Options.Keyring is null ? null : new Logins(view.State, random);
        _services = new AdmissionServices(engine.Sessions, engine.AtMostOnce, logins, random, view.Options.ClientValidity);
        _shared = new MqttResources(engine.View);
        _view = view;
        _schedule = Schedule;
    }

    public Instant NextDeadline => _woken.Count > 0 ? Instant.LongAgo : Instant.Min(_sweepAt, LingerDeadline);

    private Instant LingerDeadline => _shared.Lingering.TryPeek(out (Instant Until, IClientSession) first) ? first.Until : Instant.Never;

    /// <inheritdoc cref="MqttConnection(Instant, PeerAddress, Action, Action{MqttConnection}, AdmissionServices, MqttResources)"/>
    public MqttConnection Open(Instant now, PeerAddress peer, Action changed)
    {
        var connection = new MqttConnection(now, peer, changed, _schedule, _services, _shared);
        _connections.Add(connection);
        return connection;
    }

    /// <summary>Call first in each turn, since the cluster may forward a message before <see cref="Advance"/>.</summary>
    public void StartTurn(Instant now) => _shared.Now = now;

    /// <summary>Call after the engine's turn, so that connections see what it has applied.</summary>
    public void Advance(Instant now)
    {
        if (now >= _sweepAt)
            Sweep(now);
        while (now >= LingerDeadline)
            _shared.Lingering.Dequeue().Connection.Wake();

        for (int left = ConnectionsPerTurn; left > 0 && _woken.TryDequeue(out MqttConnection? connection); left--)
        {
            connection.IsScheduled = false;

            // A client that stays with a broker that cannot commit would never look for one that can.
            if (!connection.IsClosed && (_hasLeft || (connection.IsGreeted && _shared.View.QuorumState != QuorumState.Majority)))
                SendAway(now, connection);
            connection.Advance(now);
            if (connection.IsClosed)
                _connections.Remove(connection);
            _services.Logins?.Advance(now);
        }

        _view.MqttConnections = _connections.Count;
    }

    public IDiskJob? PollDiskJob() => _services.Logins?.PollDiskJob();

    /// <summary>Ends every connection, now and from now on.</summary>
    public void Leave(Instant now)
    {
        _hasLeft = true;
        foreach (MqttConnection connection in _connections)
            SendAway(now, connection);
    }

    private static void SendAway(Instant now, MqttConnection connection) =>
        connection.Abort(now, new Outcome(connection.IsConnected ? ReasonCode.ServerShuttingDown : ReasonCode.ServerUnavailable));

    private void Sweep(Instant now)
    {
        _sweepAt = now + SweepInterval;
        _services.Logins?.Sweep(now);
        foreach (MqttConnection connection in _connections)
            connection.Sweep(now);
    }

    private void Schedule(MqttConnection connection)
    {
        if (!connection.IsScheduled)
            _woken.Enqueue(connection);
        connection.IsScheduled = true;
    }
}
