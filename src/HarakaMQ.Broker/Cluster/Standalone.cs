using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>A cluster of one: always its own master and its own majority.</summary>
internal sealed class Standalone(Journal journal, BrokerOptions options) : ICluster
{
    public QuorumState QuorumState => QuorumState.Majority;

    public MemberList? Members => MemberList.None;

    public bool IsMaster => true;

    public bool IsCurrent => true;

    public long Changes => 0;

    public bool HasHandedOver => true;

    public bool WantsRestart => false;

    public Instant NextDeadline => Instant.Never;

    public bool IsUp(ulong member) => true;

    public long FindHorizon() => long.MaxValue;

    public bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) => false;

    public bool Advance(Instant now) => journal.ApplySynced();

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        (to, written) = (default, 0);
        return false;
    }

    public IDiskJob? PollDiskJob() => null;

    public ISessionHandler? Accept(Session session, Listener listener) => null;

    public AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay) =>
        AdminReply.Refuse($"The broker '{options.Name}' is standalone. Members can be changed only in a cluster: see the setting Cluster.");

    public IReadOnlyList<MemberStatus> Describe(Instant now) =>
        [new MemberStatus(options.Name, options.Address, MemberStatus.Master, IsVoter: true, Lag: 0, TimeSpan.Zero, Clients: null)];

    public IEnumerable<string> Spread(Instant now, int clients) => [];

    public void Leave()
    {
    }

    public void Shutdown() => journal.ApplySynced();
}
