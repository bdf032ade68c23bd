using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Uncommitted messages that match a tentative subscription. They are neighbours in their publisher's run.</summary>
internal readonly record struct TentativeBatch(long Subscription, ulong Run, long First, MessageSpan Span);

/// <summary>One session's tentative subscriptions, and the messages that it has yet to be shown. Nothing waits for a slow one.</summary>
internal sealed class TentativeFeed(TentativeSubscriptions subscriptions, MessageStore messages, Action wake)
{
    private const int MaxWaiting = 16 * 1024;

    private readonly Dictionary<long, string> _filters = [];
    private readonly Queue<TentativeBatch> _waiting = new();
    private long _missed;

    /// <summary>Starts a subscription, or with no filter ends it. False if the filter is bad, or there are too many.</summary>
    public bool TryChange(long id, string? filter)
    {
        if (_filters.Remove(id, out string? old))
            subscriptions.Remove(old, this, id);
        if (filter is null)
            return true;
        if (_filters.Count == Limits.MaxWatchesPerClient || Names.CheckFilter(filter) is not null)
            return false;

        subscriptions.Add(_filters[id] = filter, this, id);
        return true;
    }

    public void Add(TentativeBatch batch)
    {
        if (_waiting.Count == MaxWaiting)
            _missed += _waiting.Dequeue().Span.Count;
        _waiting.Enqueue(batch);
        wake();
    }

    /// <summary>Takes the next batch. False if there is none, or it is being loaded: the session is then woken.</summary>
    public bool TryTake(out TentativeBatch batch, out BundleReader reader, out LogRecord record)
    {
        reader = default;
        record = default;
        while (_waiting.TryPeek(out batch))
        {
            Lookup found = messages.Find(batch.Span, wake, out record);
            if (found == Lookup.Loading)
                return false;

            _waiting.Dequeue();
            if (found == Lookup.Found)
            {
                reader = batch.Span.ReaderIn(record.Bundle[batch.Span.SeriesOffset..]);
                return true;
            }

            _missed += batch.Span.Count;
        }

        return false;
    }

    /// <summary>How many messages the session was too slow for, since the last call.</summary>
    public long TakeMissed()
    {
        long missed = _missed;
        _missed = 0;
        return missed;
    }

    public void Close()
    {
        foreach ((long id, string filter) in _filters)
            subscriptions.Remove(filter, this, id);
        _filters.Clear();
    }
}
