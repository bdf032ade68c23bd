using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Limits how many sessions may be receiving a message larger than their window, each of which is in memory until it is whole.
/// </summary>
internal sealed class LargeMessageSlots(Listener listener)
{
    public const int Count = 3;

    private const int ProgressBytes = 16 * 1024;
    private static readonly TimeSpan StallLimit = TimeSpan.FromSeconds(10);

    // Each with how much of its lane had arrived when it last made progress.
    private readonly Dictionary<ClientLink, (long Arrived, Instant At)?> _holders = [];
    private readonly List<ClientLink> _waiting = [];

    /// <summary>If there is no slot, the link is woken when it has been given one.</summary>
    public bool TryAcquire(ClientLink link)
    {
        if (_holders.Count < Count)
            _holders.TryAdd(link, null);
        else if (!_holders.ContainsKey(link) && !_waiting.Contains(link))
            _waiting.Add(link);
        return _holders.ContainsKey(link);
    }

    public void Release(ClientLink link)
    {
        _waiting.Remove(link);
        if (_holders.Remove(link) && _waiting is [var next, ..])
        {
            _waiting.RemoveAt(0);
            _holders.TryAdd(next, null);
            listener.Wake(next.Session);
        }
    }

    /// <summary>A sender that has stalled must not keep others waiting. It starts its message again when it is back.</summary>
    public void CloseStalled(Instant now)
    {
        foreach ((ClientLink link, var progress) in _holders.ToList())
        {
            long arrived = link.Session.Receiver(Lane.Bulk).End;
            if (progress is not var (before, at) || arrived - before >= ProgressBytes)
                _holders[link] = (arrived, now);
            else if (_waiting.Count > 0 && now - at > StallLimit)
                listener.Close(link.Session);
        }
    }
}
