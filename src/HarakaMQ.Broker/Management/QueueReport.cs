using System.Globalization;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.Routing;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Management;

/// <summary>Searches, sorts and pages the queues. For one caller at a time.</summary>
internal sealed class QueueReport(StateReader window)
{
    public static readonly string[] Sorts = ["backlog", "name", "ready", "unacked", "consumers", "oldest"];

    // An age may cost a read of the disk, so the broker is let go on after every few.
    private const int AgesPerLook = 8;

    private readonly PackBuffer _buffer = new();

    public static bool IsParked(SmartQueue queue) =>
        queue.Owner is null && queue.Name.StartsWith(Names.ParkedPrefix, StringComparison.Ordinal);

    public static SmartQueue? ParkedOf(SmartQueue queue, BrokerState state) =>
        queue is { Filter: not null, Owner: { } owner } ? state.FindQueue(Names.ParkedQueue(owner.Label)) : null;

    /// <summary>A search finds the queues that have the text in their names, and those that it would reach as a topic.</summary>
    public Page<QueueRow> List(PageQuery query)
    {
        HashSet<SmartQueue> reached = [];
        using Ranking<SmartQueue> ranking = window.Look((board, _) =>
        {
            if (Names.CheckTopic(query.Search) is null)
            {
                List<Binding> matches = [];
                board.Journal.State.Exchanges[Names.TopicExchange].Match(query.Search, matches);
                reached.UnionWith(matches.Select(binding => binding.Queue));
            }

            return Collect(board.Journal.State, query.Sort);
        });
        ranking.Keep(queue => reached.Contains(queue) || queue.Name.Contains(query.Search, StringComparison.OrdinalIgnoreCase));
        if (query.Sort == "oldest")
            RankByAge(ranking);

        return new Page<QueueRow>(ranking.Count, query.Offset, [.. ranking.Select(query).Chunk(AgesPerLook).SelectMany(
            some => window.Look((board, now) => some.Where(queue => IsCurrent(board, queue))
                .Select(queue => Describe(board, now, queue) with { MatchesTopic = reached.Contains(queue) }).ToArray()))]);
    }

    /// <summary>Call during a look.</summary>
    public QueueRow Describe(Switchboard board, Instant now, SmartQueue queue) => new(
        queue.Id.ToString(CultureInfo.InvariantCulture), queue.Name,
        queue.Filter is not null ? "subscription" : IsParked(queue) ? "parked" : "queue", queue.Settings.Durable,
        queue.Ready, queue.Unacked, queue.Consumers.Count,
        OldestStamp(board, queue) is { } stamp ? board.Journal.SecondsSince(stamp, now) : null, queue.Owner?.Label,
        queue.Owner is { } owner ? Math.Round(board.SilenceOf(owner, now).TotalSeconds, 3) : null, queue.Filter,
        ParkedOf(queue, board.Journal.State)?.Ready ?? 0, MatchesTopic: false);

    // Between two looks a queue may have been deleted, or the whole state replaced.
    private static bool IsCurrent(Switchboard board, SmartQueue queue) => board.Journal.State.Queues.GetValueOrDefault(queue.Id) == queue;

    private static Ranking<SmartQueue> Collect(BrokerState state, string sort)
    {
        Func<SmartQueue, double> key = sort switch
        {
            "name" => _ => 0,
            "ready" => queue => queue.Ready,
            "unacked" => queue => queue.Unacked,
            "consumers" => queue => queue.Consumers.Count,
            _ => queue => queue.Ready + queue.Unacked,
        };
        var ranking = new Ranking<SmartQueue>(queue => queue.Name);
        foreach (SmartQueue queue in state.Queues.Values)
            ranking.Add(queue, key(queue));
        return ranking;
    }

    // The keys are the backlogs until now, so the empty queues are known without another look.
    private void RankByAge(Ranking<SmartQueue> ranking)
    {
        for (int next = 0; next < ranking.Count;)
        {
            next = window.Look((board, _) =>
            {
                int index = next;
                for (int ages = 0; index < ranking.Count && ages < AgesPerLook; index++)
                {
                    (SmartQueue queue, double backlog) = ranking[index];
                    ages += backlog > 0 ? 1 : 0;
                    ranking[index].Key = backlog > 0 && IsCurrent(board, queue) && OldestStamp(board, queue) is { } stamp
                        ? -stamp
                        : double.MinValue;
                }

                return index;
            });
        }
    }

    private long? OldestStamp(Switchboard board, SmartQueue queue)
    {
        if (queue.Ready + queue.Unacked == 0)
            return null;

        long stamp = LogRecord.ReadStamp(_buffer, board.Journal.Messages.PeekAt(queue.Oldest.Record, LogRecord.MaxHeaderBytes));
        return stamp == 0 ? null : stamp;
    }
}
