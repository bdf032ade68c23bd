using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// Matches messages against this broker's tentative subscriptions as they enter its logs. Costs nothing while there is none.
/// </summary>
internal sealed class TentativeSubscriptions(Journal journal)
{
    private readonly TopicTrie<(TentativeFeed Feed, long Id)> _filters = new();
    private readonly List<(TentativeFeed Feed, long Id)> _matches = [];
    private readonly PackBuffer _buffer = new();
    private int _count;

    public bool IsEmpty => _count == 0;

    /// <summary>A feed for one session, which must close it when it ends. The caller checks the client's rights.</summary>
    public TentativeFeed OpenFeed(Action wake) => new(this, journal.Messages, wake);

    public void Add(string filter, TentativeFeed feed, long id)
    {
        _filters.Add(filter, (feed, id));
        _count++;
    }

    public void Remove(string filter, TentativeFeed feed, long id)
    {
        _filters.Remove(filter, (feed, id));
        _count--;
    }

    public void Show(LogPosition at, in LogRecord record)
    {
        if (record is not { Kind: RecordKind.Bundle, Stream: StreamKind.Publishes })
            return;

        // A copy that was stranded on another broker may arrive long after the message was committed.
        long applied = journal.State.FindClient(record.Client)?.Receiver(record.Stream).Applied(record.Header.Run) ?? 0;
        var reader = new BundleReader(record.Bundle);
        for (long number = record.Header.First; reader.NextSeries(); number += reader.Remaining)
        {
            int skip = (int)Math.Clamp(applied + 1 - number, 0, reader.Remaining);
            if (skip == reader.Remaining || Command.KindOf(reader.Head) != CommandKind.Publish
                || !EnvelopeView.TryRead(_buffer, reader.Head, out EnvelopeView envelope) || envelope.Exchange is not Names.TopicExchange
                || (envelope.Deadline != 0 && envelope.Deadline < record.Stamp))
            {
                continue;
            }

            _matches.Clear();
            _filters.Match(envelope.RoutingKey, _matches);
            var span = new MessageSpan(at, reader.SeriesOffset, skip, reader.Remaining - skip, Bytes: 0);
            foreach ((TentativeFeed feed, long id) in _matches)
                feed.Add(new TentativeBatch(id, record.Header.Run, number + skip, span));
        }
    }
}
