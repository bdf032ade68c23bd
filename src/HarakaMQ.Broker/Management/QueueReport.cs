using System.Globalization;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Management;

/// <summary>Searches, sorts and pages the queues.</summary>
internal sealed class QueueReport(StateReader reader)
{
    public static readonly string[] Sorts = ["backlog", "name", "ready", "unacked", "consumers", "oldest"];

    // A look is repeated until the records that give its ages are loaded, so each asks for only a few.
    private const int AgesPerLook = 8;

    public static bool IsParked(IQueueView queue) =>
        queue.Owner is null && queue.Name.StartsWith(Names.ParkedPrefix, StringComparison.Ordinal);

    public static IQueueView? ParkedOf(IQueueView queue, IStateView state) =>
        queue.Kind is QueueKind.Subscription or QueueKind.Group
            ? state.FindQueue(Names.ParkedQueue(queue.Owner?.Label ?? queue.Name))
            : null;

    public static string KindOf(IQueueView queue) =>
        queue.Kind != QueueKind.Named ? queue.Kind.ToString().ToLowerInvariant() : IsParked(queue) ? "parked" : "queue";

    /// <summary>A search finds the queues that have the text in their names, and those that it matches as a topic.</summary>
    public Page<QueueRow> List(PageQuery query)
    {
        HashSet<IQueueView> matching = [];
        using Ranking<IQueueView> ranking = reader.Look((view, _) =>
        {
            if (Names.CheckTopic(query.Search) is null)
                matching.UnionWith(view.State.QueuesFor(query.Search));
            return Collect(view.State, query.Sort);
        });
        ranking.Keep(queue => matching.Contains(queue) || queue.Name.Contains(query.Search, StringComparison.OrdinalIgnoreCase));
        if (query.Sort == "oldest")
            RankByAge(ranking);

        return new Page<QueueRow>(ranking.Count, query.Offset, [.. ranking.Select(query).Chunk(AgesPerLook).SelectMany(
            some => reader.Look((view, now, sampler) => some.Where(queue => IsCurrent(view, queue))
                .Select(queue => Describe(view, now, queue, sampler) with { MatchesTopic = matching.Contains(queue) }).ToArray()))]);
    }

    /// <summary>Call during a look.</summary>
    public static QueueRow Describe(BrokerView view, Instant now, IQueueView queue, MessageSampler sampler) => new(
        queue.Id.ToString(CultureInfo.InvariantCulture), queue.Name,
        KindOf(queue), queue.Settings.Durable,
        queue.Ready, queue.Unacked, queue.ConsumerCount,
        OldestStamp(view, queue, sampler) is { } stamp ? view.SecondsSince(stamp, now) : null, queue.Owner?.Label,
        queue.Owner is { } owner ? Math.Round(view.Engine.SilenceOf(owner, now).TotalSeconds, 3) : null, queue.ShownFilter,
        ParkedOf(queue, view.State)?.Ready ?? 0, MatchesTopic: false,
        ClientPresent: queue.Owner?.IsPresent == true, Unbound: queue.IsUnbound,
        queue.Order?.ToString().ToLowerInvariant(), queue.Bytes, queue.Limits.MaxBytes);

    // Between two looks a queue may have been deleted, or the whole state replaced.
    private static bool IsCurrent(BrokerView view, IQueueView queue) => view.State.FindQueue(queue.Id) == queue;

    private static Ranking<IQueueView> Collect(IStateView state, string sort)
    {
        Func<IQueueView, double> key = sort switch
        {
            "name" => _ => 0,
            "ready" => queue => queue.Ready,
            "unacked" => queue => queue.Unacked,
            "consumers" => queue => queue.ConsumerCount,
            _ => queue => queue.Ready + queue.Unacked,
        };
        var ranking = new Ranking<IQueueView>(queue => queue.Name);
        foreach (IQueueView queue in state.Queues)
            ranking.Add(queue, key(queue));
        return ranking;
    }

    // The keys are the backlogs until now, so the empty queues are known without another look.
    private void RankByAge(Ranking<IQueueView> ranking)
    {
        List<int> waiting = [];
        for (int index = 0; index < ranking.Count; index++)
        {
            if (ranking[index].Key > 0)
                waiting.Add(index);
            ranking[index].Key = double.NaN;
        }

        foreach (int[] some in waiting.Chunk(AgesPerLook))
        {
            long?[] stamps = reader.Look((view, _, sampler) => Array.ConvertAll(
                some, index => IsCurrent(view, ranking[index].Item) ? OldestStamp(view, ranking[index].Item, sampler) : null));
            foreach ((int index, long? stamp) in some.Zip(stamps))
                ranking[index].Key = -stamp ?? double.NaN;
        }
    }

    private static long? OldestStamp(BrokerView view, IQueueView queue, MessageSampler sampler)
    {
        if (queue.Ready + queue.Unacked == 0 || sampler.Oldest(queue, maxMessages: 1) is not [var oldest])
            return null;

        ReadOnlySpan<byte> start = sampler.StartOf(view.Engine.Messages, oldest.Span.Record, LogRecord.MaxHeaderBytes);
        long stamp = start.IsEmpty ? 0 : LogRecord.ReadStamp(sampler.Buffer, start);
        return stamp == 0 ? null : stamp;
    }
}
