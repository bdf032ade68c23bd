using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>A broker with no other members.</summary>
internal sealed class Standalone(BrokerOptions options) : IMembership, IReplication
{
    public MemberList? Members => MemberList.None;

    public long? VerifiedCut => null;

    public bool HasHandedOver => true;

    public bool WantsRestart => false;

    public Instant NextDeadline => Instant.Never;

    public AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay) =>
        AdminReply.Refuse($"The broker '{options.Name}' is standalone. Members can be changed only in a cluster: see the setting Cluster.");

    public IReadOnlyList<MemberStatus> Describe(Instant now) =>
        [new(options.Name, options.Address, MemberStatus.Master, IsVoter: true, Lag: 0, TimeSpan.Zero, Clients: null, options.MaxVersion)];

    public IEnumerable<string> Spread(Instant now, int clients) => [];

    public bool TryHandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) => false;

    public void Advance(Instant now)
    {
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written)
    {
        to = default;
        written = 0;
        return false;
    }

    public IDiskJob? PollDiskJob() => null;

    public ISessionHandler? Accept(Session session, Listener listener) => null;

    public void Leave()
    {
    }

    public void Shutdown()
    {
    }
}
