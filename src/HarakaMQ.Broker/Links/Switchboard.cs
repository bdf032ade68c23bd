using HarakaMQ.Broker.Management;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Bundling;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>Knows which session speaks for which client, and wakes the sessions that have news.</summary>
internal sealed class Switchboard
{
    private readonly Dictionary<string, ClientLink> _links = [];
    private readonly Queue<ClientLink> _waitingForRoom = new();

    public Switchboard(Journal journal, DiskGuard disk, BrokerOptions options, RandomSource random)
    {
        (Journal, Disk, Options) = (journal, disk, options);
        Listener = new Listener(random, session => new ClientLink(this, session));
        LargeMessages = new LargeMessageSlots(Listener);
    }

    public Listener Listener { get; }

    public LargeMessageSlots LargeMessages { get; }

    public Journal Journal { get; }

    public DiskGuard Disk { get; }

    public BrokerOptions Options { get; }

    /// <summary>Room that every link uses in its turn.</summary>
    public PackBuffer Buffer { get; } = new();

    /// <summary>Room that every link uses in its turn.</summary>
    public BundleWriter Bundle { get; } = new();

    public ClientLink? Find(string client) => _links.GetValueOrDefault(client);

    public string Status() => StatusReport.ToJson(Options, Journal, Disk, Listener);

    /// <summary>Makes a link its client's only one, so that nothing of an older session can be applied after this one's.</summary>
    public void Admit(ClientLink link, Hello hello)
    {
        if (Find(hello.ClientId) is { } older)
            Listener.Close(older.Session);
        _links[hello.ClientId] = link;

        // An older run with a lease may be alive and idle. It gets in touch, and is told to stop.
        if (Journal.State.FindClient(hello.ClientId) is { IsPresent: true } client && client.Run != hello.Run)
            Listener.Nudge(client.Address, client.Run);
    }

    public void Remove(string client) => _links.Remove(client);

    /// <summary>Links take turns at the log in the order in which they found it full.</summary>
    public void WaitForRoom(ClientLink link) => _waitingForRoom.Enqueue(link);

    public void WakeThoseWaitingForRoom()
    {
        while (_waitingForRoom.TryDequeue(out ClientLink? link))
            link.HandleRoom();
    }

    public void Announce(Effects effects)
    {
        foreach (ClientRecord client in effects.Clients)
        {
            if (Find(client.Name) is not { } link)
                continue;

            // A session that began just as its client was forgotten has had bundles dropped, and must start over.
            if (Journal.State.FindClient(client.Name) != client)
                Listener.Close(link.Session);
            else
                link.HandleCommitted();
        }

        foreach (Assignment assignment in effects.Assignments)
            Find(assignment.Consumer.Client.Name)?.HandleAssigned(assignment);
        effects.Clear();
    }
}
