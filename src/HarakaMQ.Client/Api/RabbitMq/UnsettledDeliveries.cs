using HarakaMQ.Client.Core;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>The deliveries of a channel that the program has yet to settle, by their rising tags.</summary>
internal sealed class UnsettledDeliveries
{
    private readonly SortedDictionary<ulong, (PrefetchBuffer PrefetchBuffer, Receipt Receipt)> _older = [];

    // Most programs settle each message before the next comes, and then never pay for the tree.
    private (ulong Tag, PrefetchBuffer? PrefetchBuffer, Receipt Receipt) _newest;

    public void Add(ulong tag, PrefetchBuffer inbox, in Receipt receipt)
    {
        FileNewest();
        _newest = (tag, inbox, receipt);
    }

    public bool Has(ulong tag) => IsNewest(tag) || _older.ContainsKey(tag);

    public (PrefetchBuffer PrefetchBuffer, Receipt Receipt) Take(ulong tag)
    {
        (PrefetchBuffer, Receipt) delivery;
        if (IsNewest(tag))
            (delivery, _newest) = ((_newest.PrefetchBuffer!, _newest.Receipt), default);
        else
            _older.Remove(tag, out delivery);
        return delivery;
    }

    /// <summary>Takes all up to a tag and that one, oldest first.</summary>
    public List<(PrefetchBuffer PrefetchBuffer, Receipt Receipt)> TakeThrough(ulong last)
    {
        FileNewest();
        return _older.Keys.TakeWhile(tag => tag <= last).ToList().ConvertAll(Take);
    }

    private bool IsNewest(ulong tag) => _newest.PrefetchBuffer is not null && _newest.Tag == tag;

    private void FileNewest()
    {
        if (_newest.PrefetchBuffer is not null)
            _older[_newest.Tag] = (_newest.PrefetchBuffer, _newest.Receipt);
        _newest = default;
    }
}
