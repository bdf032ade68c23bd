using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>
/// Which of this machine's addresses each peer sent to. A socket that listens on all of them would otherwise answer from the one that
/// routing prefers, and a NAT or firewall in between would drop that. Safe to share between threads.
/// </summary>
internal sealed class LocalAddressTable
{
    // Two generations, so that a flood bounds the table without emptying it.
    private const int MaxPerGeneration = 64 * 1024;

    private readonly Lock _gate = new();
    private Dictionary<PeerAddress, UInt128> _recent = [];
    private Dictionary<PeerAddress, UInt128> _earlier = [];

    public void Remember(in PeerAddress peer, UInt128 local)
    {
        lock (_gate)
        {
            if (_recent.Count == MaxPerGeneration)
            {
                (_recent, _earlier) = (_earlier, _recent);
                _recent.Clear();
            }

            _recent[peer] = local;
        }
    }

    public UInt128? Find(in PeerAddress peer)
    {
        lock (_gate)
            return _recent.TryGetValue(peer, out UInt128 local) || _earlier.TryGetValue(peer, out local) ? local : null;
    }
}
