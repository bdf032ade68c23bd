using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Management;
using HarakaMQ.Engine;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.FrontEnds.Native;

/// <summary>Serves HarakaMQ's own protocol: turns the transport's sessions into the engine's, and an operator's into requests.</summary>
internal sealed class NativeFrontEnd
{
    private static readonly TimeSpan SweepInterval = TimeSpan.FromSeconds(1);

    // A device that wakes to send a reading is gone before this, and moving it would only cost it datagrams.
    private static readonly TimeSpan LastingAfter = TimeSpan.FromSeconds(2);

    private readonly SessionRegistry _sessions;
    private readonly IStateView _state;
    private readonly IMembership _membership;
    private readonly SessionResources _shared;
    private readonly HashSet<AdminLink> _waitingAdmins = [];
    private MemberList? _membersTold;
    private Instant _sweepAt = Instant.LongAgo;

    public NativeFrontEnd(
        MessageEngine engine, BrokerView view, IMembership membership, IReplication replication, BrokerOptions options,
        RandomSource random)
    {
        _sessions = engine.Sessions;
        _state = view.State;
        _membership = membership;
        Listener = new Listener(
            random, options.Keyring, session => new HandshakeDispatcher(session, _shared!, view.Engine, Accept), view.Traffic);
        _shared = new SessionResources(Listener);

        ISessionHandler? Accept(Session session, SessionMessage greeting, Instant now) => greeting switch
        {
            Hello hello => NativeSession.TryOpen(session, hello, now, _shared!, engine, membership),
            AdminRequest request => new AdminLink(session, _shared!, view.State, _waitingAdmins, wake =>
                new AdminOperation(request, view, membership, engine.Operators, wake)),
            BrokerGreeting when session.Caller?.Name is null => replication.Accept(session, Listener!),
            _ => null,
        };
    }

    public Listener Listener { get; }

    public Instant NextDeadline => _shared.Scheduler.HasWorkLeft ? Instant.LongAgo : Instant.Min(_sweepAt, Listener.NextDeadline);

    /// <summary>Whether any client still has its consumers or its will here.</summary>
    public bool HasLastingClients => _sessions.All.Any(session => IsPresent(session.Name));

    private IEnumerable<NativeSession> Clients => _sessions.All.Select(session => session.Client).OfType<NativeSession>();

    /// <summary>Call after the engine's turn, so that sessions see what it has applied.</summary>
    public void Advance(Instant now)
    {
        bool haveMembersChanged = !ReferenceEquals(_membersTold, _membership.Members);
        if (haveMembersChanged)
            TellMembers();
        if (haveMembersChanged || now >= _sweepAt)
            Sweep(now);

        _shared.Scheduler.StartTurn();
        Listener.Advance(now);
        while (_sessions.TryTakeWakeUp(out (PeerAddress Address, ulong Run) wakeUp))
            Listener.WakeUp(wakeUp.Address, wakeUp.Run);
    }

    private bool IsPresent(string client) => _state.FindClient(client)?.IsPresent == true;

    private void TellMembers()
    {
        _membersTold = _membership.Members;
        foreach (NativeSession client in Clients)
            client.Wake();
    }

    private void Sweep(Instant now)
    {
        _sweepAt = now + SweepInterval;
        Listener.CloseIdleSessions(now);
        _shared.LargeMessages.CloseStalled(now);
        foreach (AdminLink admin in _waitingAdmins)
            admin.Wake();
        _waitingAdmins.Clear();
        if (_sessions.IsClustered)
            Spread(now);
    }

    private void Spread(Instant now)
    {
        NativeSession[] lasting =
            [.. Clients.Where(it => now - it.OpenedAt >= LastingAfter && (IsPresent(it.Name) || now - it.LastHeard < LastingAfter))];
        foreach ((NativeSession client, string address) in lasting.Where(it => it.IsMovable).Zip(_membership.Spread(now, lasting.Length)))
            client.AskToMove(address);
    }
}
