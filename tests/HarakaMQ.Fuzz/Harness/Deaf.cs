using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Fuzz.Harness;

/// <summary>The owner of a session that neither reads nor writes.</summary>
internal sealed class Deaf : ISessionHandler
{
    public void Send(Instant now)
    {
    }

    public void Receive(Instant now)
    {
    }

    public void HandleClosed()
    {
    }
}
