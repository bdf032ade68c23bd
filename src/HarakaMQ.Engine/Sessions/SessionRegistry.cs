using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Opens sessions for front ends, and knows which one speaks for each client.</summary>
internal sealed class SessionRegistry(Journal journal, Ingress ingress, IQuorum quorum, DiskRoom room, EngineOptions options)
{
    // Wake-ups are repeated, so some may be dropped.
    private const int MaxWakeUps = 16_384;

    private readonly Dictionary<string, EngineSession> _sessions = [];
    private readonly Queue<EngineSession> _waitingForRoom = new();
    private readonly Queue<EngineSession> _waitingForMoreRoom = new();
    private readonly Queue<(PeerAddress Address, ulong Run)> _wakeUps = new();

    public Dictionary<string, EngineSession>.ValueCollection All => _sessions.Values;

    public DiskRoom Room => room;

    public QueueShares Shares { get; } = new(journal, room);

    public IdleAnonymousClients IdleAnonymous { get; } = new(options);

    public bool IsClustered => options.IsClustered;

    /// <summary>The request must be valid. With no <paramref name="permissions"/>, everything is allowed.</summary>
    public EngineSession Open(IClientSession client, ConnectRequest request, Permissions? permissions) => request.IsValid
        ? new EngineSession(client, request, permissions, this, journal, ingress, quorum)
        : throw new ArgumentException("A front end must refuse a request that is not valid.", nameof(request));

    public EngineSession? Find(string client) => _sessions.GetValueOrDefault(client);

    /// <summary>Takes the next client that has no session here and should be asked to open one.</summary>
    public bool TryTakeWakeUp(out (PeerAddress Address, ulong Run) wakeUp) => _wakeUps.TryDequeue(out wakeUp);

    public bool TryMakeRoomForClient(string? key) =>
        Math.Max(journal.State.Clients.Count, journal.Pending.Count) < options.MaxClients
        && (journal.State.Quotas.HasRoom(key, QuotaKind.Clients) || IdleAnonymous.TryAdmit(key!, journal.State.Clients.Count));

    /// <summary>Makes a session its client's only one, so that nothing of an older session can be applied after this one's.</summary>
    public void Admit(EngineSession session)
    {
        Find(session.Name)?.End(reconnect: false);
        _sessions.Add(session.Name, session);

        // An older run with a lease may be alive and idle. It connects when it is woken, and is told to stop.
        if (journal.State.FindClient(session.Name) is { IsPresent: true } client && client.Run != session.Request.Run)
            WakeUp(client);
    }

    public void Remove(EngineSession session) => _sessions.Remove(session.Name);

    public void WakeUp(ClientRecord client)
    {
        if (client.Address != default && _wakeUps.Count < MaxWakeUps)
            _wakeUps.Enqueue((client.Address, client.Run));
    }

    /// <summary>
    /// Sessions take turns at the log in the order in which they found it full. One whose bundle is too large for
    /// the room that is left tries again at each sweep.
    /// </summary>
    public void WaitForRoom(EngineSession session) => (room.TakesPublishes ? _waitingForMoreRoom : _waitingForRoom).Enqueue(session);

    /// <param name="evenIfFull">Lets acks try again, and tells publishers why they wait.</param>
    public void WakeThoseWaitingForRoom(bool evenIfFull)
    {
        while (evenIfFull && _waitingForMoreRoom.TryDequeue(out EngineSession? large))
            _waitingForRoom.Enqueue(large);
        if (_waitingForRoom.Count == 0 || !(evenIfFull || room.TakesPublishes))
            return;
        while (_waitingForRoom.TryDequeue(out EngineSession? session))
            session.HandleRoom();
    }
}
