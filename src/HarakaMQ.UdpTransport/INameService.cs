using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport;

/// <summary>Turns names into addresses without making logic wait: it answers from a cache, which is refreshed in the background.</summary>
internal interface INameService
{
    /// <summary>The addresses last found, or null while the first lookup is under way. The endpoint is run when one ends.</summary>
    /// <param name="name">The name, or an IP address as text.</param>
    /// <param name="maxAge">How old a cached result may be before a new lookup starts.</param>
    PeerAddress[]? Find(HostAndPort name, TimeSpan maxAge);
}
