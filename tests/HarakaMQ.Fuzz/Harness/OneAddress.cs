using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Fuzz.Harness;

/// <summary>The made-up address of the other end. No target has a socket.</summary>
internal sealed class OneAddress : INameService
{
    public static HostAndPort Name => new("other", 1);

    public static PeerAddress Address => new(1, 1, IsV6: false);

    public PeerAddress[] Find(HostAndPort name, TimeSpan maxAge) => [Address];
}
