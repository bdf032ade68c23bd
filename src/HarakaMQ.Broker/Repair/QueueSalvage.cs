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
    private (long Position, bool IsWhole) _lastChecked;

    public List<string> Losses { get; } = [];

    private QueueContext Context => state.Context;

    /// <summary>Moves the backlogs' pages from the old index to the state's own. False if some were lost.</summary>
    public bool CopyPages(LogScanner index)
    {
        var buffer = new PackBuffer();
        Context.Pages.Use.Clear();
        foreach (SmartQueue queue in state.Queues.Values)
        {
            Backlog backlog = queue.Backlog;
            long count = backlog.Head.Concat(backlog.Tail).Sum(span => (long)span.Count);
            for (int left = backlog.Pages.Count; left > 0; left--)
            {
                long position = backlog.Pages.RemoveFirst();
                if (!index.TryRead(position, out ReadOnlySpan<byte> page))
                {
                    findings.Add(index.GapAt(position));
                    continue;
                }

                SpanList spans = BacklogPages.Read(buffer, page);
                count += spans.Items().Sum(span => (long)span.Count);
                backlog.Pages.Add(Context.Pages.Store(spans, state.Version));
            }

            ReportLoss(queue, backlog.Count - count);
            backlog.Recount(count);
        }

        return Losses.Count == 0;
    }

    /// <summary>Also counts the references anew, since those of lost pages were never released.</summary>
    public void DropUnreadable(LogScanner log)
    {
        foreach (SmartQueue queue in state.Queues.Values)
            DropUnreadable(log, queue);
        foreach ((string topic, _) in state.Retained.All.Where(retained => !IsWhole(log, retained.Value.Span)).ToList())
        {
            state.Retained.TrySet(topic, null, state.Time);
            Losses.Add($"The retained value of '{Names.Show(topic)}'.");
        }

        foreach (ClientRecord client in state.Clients.Values.Where(client => client.Will is { } will && !IsWhole(log, will)))
        {
            client.Will = null;
            Losses.Add($"The will of the client '{Names.Show(client.Label)}'.");
        }

        Context.LogUse.Clear();
        foreach (MessageSpan span in state.SpansOutsideBacklogs().Concat(state.Queues.Values.SelectMany(BacklogOf)))
            Context.LogUse.Retain(span.Record, span.Count);

        // Dropping has freed credit, and a checkpoint must be of queues at rest.
        foreach (SmartQueue queue in state.Queues.Values)
            state.ScheduleDispatch(queue);
        int steps = int.MaxValue;
        new Router(state, new SurvivingMessages(log)).TryDrain(ref steps);
    }

    private void DropUnreadable(LogScanner log, SmartQueue queue)
    {
        long before = queue.Ready + queue.Unacked;
        foreach (Delivery delivery in queue.Deliveries.Unsettled.Where(delivery => !IsWhole(log, delivery.Span)).ToList())
            queue.Settle(null, delivery.Offset, delivery.Span.Count, new Settlement(queue.Id, 0, Disposition.Acknowledge));
        for (long left = queue.Backlog.Count; left > 0 && queue.Backlog.TryLoadHead();)
        {
            MessageSpan span = queue.Backlog.Take(int.MaxValue);
            left -= span.Count;

            // Nobody reads these again, so compaction may have dropped them.
            if (queue.DiscardsExpired && span.IsExpired(state.Time))
                before -= span.Count;
            else if (IsWhole(log, span))
                queue.Backlog.Add(span);
        }

        ReportLoss(queue, before - queue.Ready - queue.Unacked);
    }

    private IEnumerable<MessageSpan> BacklogOf(SmartQueue queue) => queue.Backlog.Pages.Items()
        .SelectMany(page => Context.Pages.TryPeek(page, waiter: null, out SpanList? spans) ? spans.Items() : [])
        .Concat(queue.Backlog.Head)
        .Concat(queue.Backlog.Tail);

    private bool IsWhole(LogScanner log, MessageSpan span)
    {
        if (span.Record.Position != _lastChecked.Position)
            _lastChecked = (span.Record.Position, log.TryRead(span.Record.Position, out _));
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
