using HarakaMQ.Client.Core;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>The deliveries of a channel that the program has yet to settle, by their rising tags.</summary>
internal sealed class UnsettledDeliveries
{
    private readonly SortedDictionary<ulong, (PrefetchBuffer Buffer, Receipt Receipt)> _older = [];

    // Most programs settle each message before the next comes, and then never pay for the tree.
    private (ulong Tag, PrefetchBuffer? Buffer, Receipt Receipt) _newest;

    public void Add(ulong tag, PrefetchBuffer buffer, in Receipt receipt)
    {
        MoveNewestToTree();
        _newest = (tag, buffer, receipt);
    }

    public bool Has(ulong tag) => IsNewest(tag) || _older.ContainsKey(tag);

    public (PrefetchBuffer Buffer, Receipt Receipt) Take(ulong tag)
    {
        (PrefetchBuffer, Receipt) delivery;
        if (IsNewest(tag))
        {
            delivery = (_newest.Buffer!, _newest.Receipt);
            _newest = default;
        }
        else
        {
            _older.Remove(tag, out delivery);
        }

        return delivery;
    }

    /// <summary>Takes all up to a tag and that one, oldest first.</summary>
    public List<(PrefetchBuffer Buffer, Receipt Receipt)> TakeThrough(ulong last)
    {
        MoveNewestToTree();
        return _older.Keys.TakeWhile(tag => tag <= last).ToList().ConvertAll(Take);
    }

    private bool IsNewest(ulong tag) => _newest.Buffer is not null && _newest.Tag == tag;

    private void MoveNewestToTree()
    {
        if (_newest.Buffer is not null)
            _older[_newest.Tag] = (_newest.Buffer, _newest.Receipt);
        _newest = default;
    }
}
