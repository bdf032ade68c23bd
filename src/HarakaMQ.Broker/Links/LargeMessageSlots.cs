using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Limits how many sessions may be receiving a message larger than their window, each of which is in memory until it is whole.
/// </summary>
internal sealed class LargeMessageSlots(Listener listener)
{
    public const int Count = 3;

    private static readonly TimeSpan StallLimit = TimeSpan.FromSeconds(10);

    private readonly HashSet<ClientLink> _holders = [];
    private readonly List<ClientLink> _waiting = [];

    /// <summary>If there is no slot, the link is woken when it has been given one.</summary>
    public bool TryAcquire(ClientLink link)
    {
        if (_holders.Count < Count)
            _holders.Add(link);
        else if (!_holders.Contains(link) && !_waiting.Contains(link))
            _waiting.Add(link);
        return _holders.Contains(link);
    }

    public void Release(ClientLink link)
    {
        _waiting.Remove(link);
        if (_holders.Remove(link) && _waiting is [var next, ..])
        {
            _waiting.RemoveAt(0);
            _holders.Add(next);
            listener.Wake(next.Session);
        }
    }

    /// <summary>A sender that has gone silent must not keep others waiting. It starts its message again when it is back.</summary>
    public void CloseStalled(Instant now)
    {
        if (_waiting.Count > 0 && _holders.FirstOrDefault(link => now - link.Session.LastHeard > StallLimit) is { } stalled)
            listener.Close(stalled.Session);
    }
}
