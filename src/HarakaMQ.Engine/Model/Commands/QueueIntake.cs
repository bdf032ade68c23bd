using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Gives a series to the queues that inspect their messages. They get each by itself, and never through the fan-out.</summary>
internal sealed class QueueIntake(BrokerState state)
{
    private readonly List<int> _bodyBytes = [];
    private int _priority;

    /// <summary>Those among a message's queues, in the order of their ids. Null if there are none.</summary>
    public static List<SmartQueue>? FindQueues(List<HashSet<Binding>> matches, SmartQueue? named)
    {
        List<SmartQueue>? queues = named?.Settings.InspectsMessages == true ? [named] : null;
        foreach (HashSet<Binding> bindings in matches)
        {
            foreach (Binding binding in bindings)
            {
                if (binding.Exchange.InspectingBindings == 0)
                    break;
                if (binding.Queue.Settings.InspectsMessages)
                    (queues ??= []).Add(binding.Queue);
            }
        }

        return queues?.Count > 1 ? [.. queues.Distinct().OrderBy(queue => queue.Id)] : queues;
    }

    /// <summary>Call before any queue changes, since the series may not outlast that.</summary>
    public void Inspect(in MessageSpan span, ReadOnlySpan<byte> series, ReadOnlySpan<byte> properties)
    {
        _priority = HeaderTable.PriorityOf(properties);
        _bodyBytes.Clear();
        for (BundleReader reader = span.ReaderIn(series); _bodyBytes.Count < span.Count;)
            _bodyBytes.Add(reader.Remaining > 0 ? reader.NextBody().Length : 0);
    }

    /// <summary>Returns how many it took. Once it has turned one away it takes none of the rest, which keeps their order.</summary>
    /// <param name="queue">The queue.</param>
    /// <param name="span">The messages that were inspected.</param>
    /// <param name="neighbourBytes">What else they keep on the disk.</param>
    public int Offer(SmartQueue queue, MessageSpan span, double neighbourBytes)
    {
        int taken = queue.Settings.Overflow == Overflow.DropHead ? span.Count : CountFitting(queue);
        int priority = Math.Min(_priority, queue.Settings.MaxPriority);
        if (queue.Settings.MaxLengthBytes is null && taken > 0)
            queue.Enqueue(span.First(taken), state.Time, priority);
        for (int index = 0; index < taken && queue.Settings.MaxLengthBytes is not null; index++, state.Context.ExtraSteps++)
        {
            queue.Enqueue(span with { Skip = span.Skip + index, Count = 1, Bytes = _bodyBytes[index] }, state.Time, priority);
            neighbourBytes += (span.Bytes / (double)span.Count) - _bodyBytes[index];
        }

        if (taken > 0)
            queue.AddNeighbours(neighbourBytes, taken);
        if (taken < span.Count && queue.Settings is { Overflow: Overflow.RejectPublishDlx, DeadLetterExchange: not null })
            state.Context.DeadLetters.Add(new DeadLetter(queue, span.After(taken), Death.MaxLength));
        state.ScheduleDispatch(queue);
        return taken;
    }

    // What a consumer takes at once never counts against the limits.
    private int CountFitting(SmartQueue queue)
    {
        long credit = queue.Ready > 0 ? 0 : queue.Consumers.Take(queue.Takers).GroupBy(consumer => consumer.Shared).Sum(
            channel => Math.Max(0, Math.Min(channel.Sum(it => (long)Math.Max(0, it.Credit)), channel.Key?.Credit ?? long.MaxValue)));
        (long count, long bytes) = (queue.Ready, queue.ReadyBodyBytes);
        int taken = (int)Math.Min(credit, _bodyBytes.Count);
        while (taken < _bodyBytes.Count
            && !(++count > queue.Settings.MaxLength || (bytes += _bodyBytes[taken]) > queue.Settings.MaxLengthBytes))
        {
            taken++;
        }

        return taken;
    }
}
