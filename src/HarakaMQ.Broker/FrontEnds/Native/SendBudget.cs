namespace HarakaMQ.Broker.FrontEnds.Native;

/// <summary>
/// Shares out the memory for deliveries that are on their way, so that a message to a whole fleet is not copied for all at once. No
/// session waits for another: with many, each merely gets less.
/// </summary>
internal sealed class SendBudget
{
    private const int TotalBytes = 4 * 1024 * 1024;
    private const int LeastShareBytes = 2 * 1024;
    private const int CrowdSessions = 64;

    private const int AtMostOnceBytes = 16 * 1024 * 1024;

    private readonly HashSet<DeliveryWriter> _busy = [];
    private readonly Dictionary<DeliveryWriter, long> _atMostOnce = [];
    private long _atMostOnceTotal;

    public int ShareBytes => Math.Clamp(TotalBytes / Math.Max(1, _busy.Count), LeastShareBytes, TotalBytes);

    public bool IsCrowded => _busy.Count > CrowdSessions;

    /// <summary>Sets what a session holds of at-most-once messages. It may have half of what the others leave.</summary>
    public bool TryHoldAtMostOnce(DeliveryWriter writer, long bytes)
    {
        long others = _atMostOnceTotal - _atMostOnce.GetValueOrDefault(writer);
        if (2 * bytes > AtMostOnceBytes - others)
            return false;

        _atMostOnceTotal = others + bytes;
        if (bytes == 0)
            _atMostOnce.Remove(writer);
        else
            _atMostOnce[writer] = bytes;
        return true;
    }

    public void SetBusy(DeliveryWriter writer, bool isBusy) => _ = isBusy ? _busy.Add(writer) : _busy.Remove(writer);
}
