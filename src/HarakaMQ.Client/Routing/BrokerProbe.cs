using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Routing;

/// <summary>A health probe: asks one address whether a broker is there, and whether it has its cluster's majority.</summary>
internal sealed class BrokerProbe(PeerAddress address, Credential[] credentials, RandomSource random) : INameService
{
    private readonly PackBuffer _buffer = new();

    public PeerAddress Address => address;

    public Dialer Dialer => field ??= new Dialer(random, this, credentials) { Plan = { Names = [default] } };

    /// <summary>Null until it has answered.</summary>
    public QuorumState? QuorumState { get; private set; }

    public void Advance(Instant now)
    {
        Dialer.HandleTimeout(now);
        if (Dialer.Session is { PeerStatus.IsEmpty: false } answered)
        {
            QuorumState = SessionStatus.Read(_buffer, answered.PeerStatus).QuorumState;
            Dialer.Close();
        }

        if (Dialer.TryOpen(now, wanted: QuorumState is null))
        {
            Dialer.Session!.Sender(Lane.Urgent).Write(new HealthProbe().Write(_buffer));
            Dialer.Session.AwaitsStatus = true;
        }
    }

    PeerAddress[]? INameService.Find(HostAndPort name, TimeSpan maxAge) => [address];
}
