namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>
/// The memory for large packets that are arriving. One may take half of what is free, so that a few never hold up the rest.
/// </summary>
internal sealed class ReceiveBudget
{
    private readonly HashSet<Action> _waiters = [];
    private int _freeBytes = 64 * 1024 * 1024;

    /// <summary>If there is no room, <paramref name="wake"/> is called when there may be.</summary>
    public bool TryTake(int bytes, Action wake)
    {
        if (bytes > _freeBytes / 2)
        {
            _waiters.Add(wake);
            return false;
        }

        _freeBytes -= bytes;
        return true;
    }

    public void StopWaiting(Action wake) => _waiters.Remove(wake);

    public void Return(int bytes)
    {
        _freeBytes += bytes;
        foreach (Action wake in _waiters)
            wake();
        _waiters.Clear();
    }
}
