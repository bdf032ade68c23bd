using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Routing;

/// <summary>Asks one address whether a broker is there, and whether it has the majority.</summary>
internal sealed class Scout(PeerAddress address, Credential[] credentials, RandomSource random) : INameService
{
    private readonly PackBuffer _buffer = new();

    public PeerAddress Address => address;

    public Dialer Dialer => field ??= new Dialer(random, this, credentials) { Plan = { Names = [default] } };

    /// <summary>Null until it has answered.</summary>
    public Reach? Reach { get; private set; }

    public void Advance(Instant now)
    {
        Dialer.HandleTimeout(now);
        if (Dialer.Session is { PeerNote.IsEmpty: false } answered)
        {
            Reach = Standing.Read(_buffer, answered.PeerNote).Reach;
            Dialer.Close();
        }

        if (Dialer.TryOpen(now, wanted: Reach is null))
        {
            Dialer.Session!.Sender(Lane.Urgent).Write(new Enquiry().Write(_buffer));
            Dialer.Session.AwaitsNote = true;
        }
    }

    PeerAddress[]? INameService.Find(HostAndPort name, TimeSpan maxAge) => [address];
}
