using HarakaMQ.Broker.Queues;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>One session's tentative subscriptions, and the messages that it has yet to be shown. Nothing waits for a slow one.</summary>
internal sealed class TentativeFeed(Switchboard board, Session session)
{
    private const int MaxWaiting = 16 * 1024;

    private readonly Dictionary<long, string> _filters = [];
    private readonly Queue<(TentativeHeader Header, MessageSpan Span)> _waiting = new();
    private long _missed;

    /// <summary>False if the request is one that no client of ours makes.</summary>
    public bool TryChange(Watch watch)
    {
        if (_filters.Remove(watch.Id, out string? old))
            board.Watchers.Remove(old, this, watch.Id);
        if (watch.Filter is null)
            return true;
        if (_filters.Count == Limits.MaxWatchesPerClient || Names.CheckFilter(watch.Filter) is not null)
            return false;

        board.Watchers.Add(_filters[watch.Id] = watch.Filter, this, watch.Id);
        return true;
    }

    public void Add(TentativeHeader header, MessageSpan span)
    {
        if (_waiting.Count == MaxWaiting)
            _missed += _waiting.Dequeue().Span.Count;
        _waiting.Enqueue((header, span));
        board.Listener.Wake(session);
    }

    public void Fill(LaneSender lane)
    {
        while (lane.HasRoom && _waiting.TryDequeue(out var next))
        {
            if (!board.Journal.Messages.Has(next.Span.Record))
            {
                _missed += next.Span.Count;
                continue;
            }

            BundleReader reader = board.Journal.Messages.Open(next.Span);
            for (int copied = 0; copied < next.Span.Count; copied++)
                board.Bundle.Add(reader.Head, reader.NextBody());
            lane.Write((next.Header with { Missed = _missed }).Write(board.Buffer), board.Bundle.Written);
            board.Bundle.Clear();
            _missed = 0;
        }

        if (_missed > 0 && lane.HasRoom)
        {
            lane.Write(new TentativeHeader(0, 0, 0, _missed).Write(board.Buffer));
            _missed = 0;
        }
    }

    public void Close()
    {
        foreach ((long id, string filter) in _filters)
            board.Watchers.Remove(filter, this, id);
    }
}
