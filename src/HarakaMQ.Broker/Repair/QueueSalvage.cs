using HarakaMQ.Engine.Model.Commands;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Broker.Repair;

/// <summary>Takes the messages that can no longer be read out of the state, and counts them. Its pages load inline.</summary>
internal sealed class QueueSalvage(BrokerState state, Findings findings)
{
    private (LogPosition Record, bool IsWhole) _lastChecked;

    public List<string> Losses { get; } = [];

    private QueueContext Context => state.Context;

    /// <summary>Moves the backlogs' pages from the old index to the state's own. False if some were lost.</summary>
    public bool CopyPages(LogScanner index)
    {
        Context.Pages.Use.Clear();
        foreach (SmartQueue queue in state.Queues.Values)
        {
            long before = queue.Ready;
            foreach (Backlog backlog in queue.Backlogs)
                Rewrite(backlog, queue.History, position => ReadPage(index, position));
            ReportLoss(queue, before - queue.Ready);
        }

        return Losses.Count == 0;
    }

    /// <summary>Also counts the references anew, since those of lost pages were never released.</summary>
    public void DropUnreadable(ScannedLogs logs)
    {
        foreach (SmartQueue queue in state.Queues.Values)
            DropUnreadable(logs, queue);
        foreach ((string topic, _) in state.Retained.All.Where(retained => !IsWhole(logs, retained.Value.Span)).ToList())
        {
            state.Retained.TrySet(topic, null, state.Time);
            Losses.Add($"The retained value of '{Names.Show(topic)}'.");
        }

        foreach (ClientRecord client in state.Clients.Values.Where(client => client.Will is { } will && !IsWhole(logs, will)))
        {
            client.Will = null;
            Losses.Add($"The will of the client '{Names.Show(client.Label)}'.");
        }

        Context.LogUse.Clear();
        IEnumerable<Backlog> backlogs = state.Queues.Values.SelectMany(queue => queue.Backlogs);
        foreach (MessageSpan span in state.SpansOutsideBacklogs().Concat(backlogs.SelectMany(SpansOf)))
            Context.LogUse.Retain(span.Record, span.Count);

        // Dropping has freed credit, and a checkpoint must be of queues at rest.
        foreach (SmartQueue queue in state.Queues.Values)
            state.ScheduleDispatch(queue);
        int steps = int.MaxValue;
        new Router(state, new SurvivingMessages(logs)).TryDrain(ref steps);
    }

    private void DropUnreadable(ScannedLogs logs, SmartQueue queue)
    {
        long before = queue.Ready + queue.Unacked;
        foreach (Delivery delivery in queue.Deliveries.Unsettled.Where(delivery => !IsWhole(logs, delivery.Span)).ToList())
            queue.Settle(null, delivery.Offset, delivery.Span.Count, new Settlement(queue.Id, 0, Disposition.Acknowledge));
        if (queue.History is { } history)
        {
            history.ClosePage();
            Rewrite(queue.Backlog, history, at =>
                SpanList.Of(Context.Pages.TryTake(at, out SpanList? page) ? page.Items().Where(IsKept) : []));
        }

        foreach (Backlog backlog in queue.History is null ? queue.Backlogs : [])
        {
            for (long left = backlog.Count; left > 0 && backlog.TryLoadHead();)
            {
                MessageSpan span = backlog.Take(int.MaxValue);
                left -= span.Count;
                if (IsKept(span))
                    backlog.Add(span);
            }
        }

        ReportLoss(queue, before - queue.Ready - queue.Unacked);

        bool IsKept(MessageSpan span)
        {
            // Nobody reads these again, so compaction may have dropped them.
            bool isExpired = queue.DiscardsExpired && span.IsExpired(state.Time);
            before -= isExpired ? span.Count : 0;
            return !isExpired && IsWhole(logs, span);
        }
    }

    // A history knows its pages by their places, so it keeps those that have become empty.
    private void Rewrite(Backlog backlog, History? history, Func<long, SpanList> read)
    {
        long count = backlog.Head.Concat(backlog.Tail).Sum(span => (long)span.Count);
        for (int page = 0, pages = backlog.Pages.Count; page < pages; page++)
        {
            SpanList spans = read(backlog.Pages.RemoveFirst());
            long messages = spans.Items().Sum(span => (long)span.Count);
            count += messages;
            if (history is not null && history.Pages[page].Messages != messages)
            {
                // The page's spans have moved up. A replay that is within it begins it again, since a repeat is better than a gap.
                history.Pages[page] = history.Pages[page] with { Messages = messages };
                foreach (Replay replay in history.Replays.All.Where(replay => history.FindPage(replay.NextSpan) == page))
                    replay.NextSpan = history.Pages[page].FirstSpan;
            }

            if (history is not null || messages > 0)
                backlog.Pages.Add(Context.Pages.Store(spans, state.Version));
        }

        backlog.Recount(count);
    }

    private SpanList ReadPage(LogScanner index, long position)
    {
        if (index.TryRead(position, out ReadOnlySpan<byte> page))
            return BacklogPages.Read(Context.Buffer, page);

        findings.Add(index.GapAt(position));
        return new SpanList();
    }

    private IEnumerable<MessageSpan> SpansOf(Backlog backlog) => backlog.Pages.Items()
        .SelectMany(page => Context.Pages.TryPeek(page, waiter: null, out SpanList? spans) ? spans.Items() : [])
        .Concat(backlog.Head)
        .Concat(backlog.Tail);

    private bool IsWhole(ScannedLogs logs, MessageSpan span)
    {
        LogScanner log = logs[span.Record.Origin];
        if (span.Record != _lastChecked.Record)
            _lastChecked = (span.Record, log.TryRead(span.Record.Position, out _));
        if (!_lastChecked.IsWhole)
            findings.Add(log.GapAt(span.Record.Position));
        return _lastChecked.IsWhole;
    }

    private void ReportLoss(SmartQueue queue, long count)
    {
        if (count > 0)
            Losses.Add($"{count} message(s) of the queue '{Names.Show(queue.Name)}'.");
    }
}
