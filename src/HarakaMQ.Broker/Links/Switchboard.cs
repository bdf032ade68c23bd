using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>Knows which session speaks for which client, and wakes the sessions that have news.</summary>
internal sealed class Switchboard
{
    // A device that wakes to send a reading is gone before this, and moving it would only cost it datagrams.
    private static readonly TimeSpan LastingAfter = TimeSpan.FromSeconds(2);

    private readonly Dictionary<string, ClientLink> _links = [];
    private readonly Queue<ClientLink> _waitingForRoom = new();
    private readonly HashSet<Session> _waitingForSweep = [];
    private (QuorumState, MemberList?) _announced;

    public Switchboard(Journal journal, ICluster cluster, DiskGuard disk, BrokerOptions options, RandomSource random)
    {
        (Journal, Cluster, Disk, Options) = (journal, cluster, disk, options);
        Listener = new Listener(random, options.Keyring, session => new Reception(this, session));
        LargeMessages = new LargeMessageSlots(Listener);
        Watchers = new Watchers(journal);
    }

    public Listener Listener { get; }

    public LargeMessageSlots LargeMessages { get; }

    public SendBudget SendBudget { get; } = new();

    public Watchers Watchers { get; }

    /// <summary>The operators whose purges and deletes are on their way, by position in this broker's log.</summary>
    public Dictionary<long, QueueErrand> Errands { get; } = [];

    public Journal Journal { get; }

    public ICluster Cluster { get; }

    public DiskGuard Disk { get; }

    public BrokerOptions Options { get; }

    /// <summary>Room that every link uses in its turn.</summary>
    public PackBuffer Buffer { get; } = new();

    /// <summary>Room that every link uses in its turn.</summary>
    public BundleWriter Bundle { get; } = new();

    public bool IsAnyWaitingForRoom => _waitingForRoom.Count > 0;

    /// <summary>Whether any client still has its consumers or its will here.</summary>
    public bool HasLastingClients => _links.Keys.Any(name => Journal.State.FindClient(name)?.IsPresent == true);

    public ClientLink? Find(string client) => _links.GetValueOrDefault(client);

    /// <summary>How long ago a client was last heard here, or last had a record committed anywhere.</summary>
    public TimeSpan SilenceOf(ClientRecord client, Instant now) => Durations.Min(
        now - (Find(client.Name)?.Session.LastHeard ?? Instant.LongAgo),
        TimeSpan.FromMicroseconds(Math.Max(0, Journal.Clock.TimeAt(now) - client.LastSeen)));

    /// <summary>Makes a link its client's only one, so that nothing of an older session can be applied after this one's.</summary>
    public void Admit(ClientLink link)
    {
        if (Find(link.Name) is { } older)
            Listener.Close(older.Session);
        _links[link.Name] = link;

        // An older run with a lease may be alive and idle. It gets in touch, and is told to stop.
        if (Journal.State.FindClient(link.Name) is { IsPresent: true } client && client.Run != link.Hello.Run)
            Listener.WakeUp(client.Address, client.Run);
    }

    public void Remove(string client) => _links.Remove(client);

    public void CloseAsMalformed(Session session)
    {
        Listener.Traffic.Dropped++;
        Listener.Close(session);
    }

    /// <summary>Links take turns at the log in the order in which they found it full.</summary>
    public void WaitForRoom(ClientLink link) => _waitingForRoom.Enqueue(link);

    public void WakeThoseWaitingForRoom()
    {
        while (_waitingForRoom.TryDequeue(out ClientLink? link))
            link.HandleRoom();
    }

    public void WakeAtNextSweep(Session session) => _waitingForSweep.Add(session);

    public void Announce(Effects effects)
    {
        // What is still waiting in their lanes must not leave. A new session is told why.
        if (effects.Keys.Count > 0)
        {
            _links.Values.Where(link => Journal.State.IsRevoked(link.Name)).ToList().ForEach(link => Listener.Reset(link.Session));
            WakeThoseWaitingForSweep();
        }

        foreach ((string client, LogPosition at) in effects.Void)
        {
            if (at.Origin == Journal.Self && Journal.Pending.Break(client, at.Position) && Find(client) is { } link)
                Listener.Reset(link.Session);
        }

        // The client must hear of the lapse before it hears that its consumers are gone.
        foreach ((string client, ulong origin) in effects.Lapsed)
        {
            if (origin != Journal.Self && Find(client) is { } link)
                Listener.Reset(link.Session);
        }

        foreach (string client in effects.Bereft)
        {
            if (Find(client) is { } link)
                Listener.Reset(link.Session);
        }

        foreach ((LogPosition at, long? discarded) in effects.QueueChanges)
        {
            if (at.Origin == Journal.Self && Errands.Remove(at.Position, out QueueErrand? errand))
                errand.HandleApplied(discarded);
        }

        foreach (ClientRecord client in effects.Clients)
        {
            if (Find(client.Name) is not { } link)
                continue;

            // A session that began just as its client was forgotten must start over.
            if (Journal.State.FindClient(client.Name) != client)
                Listener.Close(link.Session);
            else
                link.HandleNews();
        }

        foreach (Assignment assignment in effects.Assignments)
            Find(assignment.Consumer.Client.Name)?.HandleAssigned(assignment);
        effects.Clear();
    }

    public void AnnounceReach()
    {
        if (_announced == (Cluster.QuorumState, Cluster.Members))
            return;

        _announced = (Cluster.QuorumState, Cluster.Members);
        foreach (ClientLink link in _links.Values)
            link.HandleNews();
    }

    public void Sweep(Instant now)
    {
        Listener.CloseIdleSessions(now);
        LargeMessages.CloseStalled(now);
        WakeThoseWaitingForRoom();
        WakeThoseWaitingForSweep();
        if (Options.Cluster is not null)
            Spread(now);
    }

    private void WakeThoseWaitingForSweep()
    {
        foreach (Session session in _waitingForSweep)
            Listener.Wake(session);
        _waitingForSweep.Clear();
    }

    private void Spread(Instant now)
    {
        ClientLink[] lasting = [.. _links.Values.Where(link => now - link.OpenedAt >= LastingAfter
            && (Journal.State.FindClient(link.Name)?.IsPresent == true || now - link.Session.LastHeard < LastingAfter))];
        foreach ((ClientLink link, string address) in lasting.Where(link => link.IsMovable).Zip(Cluster.Spread(now, lasting.Length)))
            link.AskToMove(address);
    }
}
