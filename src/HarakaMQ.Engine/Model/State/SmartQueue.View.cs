using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

// What reports and operators see of a queue.
internal sealed partial class SmartQueue : IQueueView, IDiskUser
{
    IClientView? IQueueView.Owner => Owner;

    int IQueueView.ConsumerCount => Consumers.Count;

    bool IQueueView.IsUnbound =>
        Filter is not null && Bindings.Count == 0 && Replaying is null && Owner?.Mqtt?.Filters.Count != 0 && Owner?.Link is null;

    string? IQueueView.ShownFilter => Owner is null or { Mqtt: null, Link: null }
        ? Filter
        : Names.Show(string.Join(' ', Bindings.Select(binding => binding.Key).Distinct().Take(16)));

    OrderKey? IQueueView.Order => Group?.Order ?? (IsShared ? OrderKey.None : null);

    int IQueueView.Replays => History?.Replays.All.Count ?? 0;

    long? IQueueView.StartDate => History?.StartDate;

    long IDiskUser.Messages => Ready + Unacked;

    public bool TryListOldest(int maxMessages, List<QueuedMessages> oldest, Action? waiter)
    {
        Add(Deliveries.Unsettled.Select(it => new QueuedMessages(it.Span, it.DeliveryCount, it.Holder?.Client)));
        foreach (Backlog backlog in Backlogs)
        {
            Add(backlog.Head.Select(span => new QueuedMessages(span)));
            for (int index = 0; index < backlog.Pages.Count && maxMessages > 0; index++)
            {
                if (!context.Pages.TryPeek(backlog.Pages[index], waiter, out SpanList? page))
                    return false;
                Add(page.Items().Select(span => new QueuedMessages(span)));
            }

            Add(backlog.Tail.Select(span => new QueuedMessages(span)));
        }

        return true;

        void Add(IEnumerable<QueuedMessages> more)
        {
            foreach (QueuedMessages messages in more.TakeWhile(_ => maxMessages > 0))
            {
                oldest.Add(messages with { Span = messages.Span.First(Math.Min(maxMessages, messages.Span.Count)) });
                maxMessages -= messages.Span.Count;
            }
        }
    }
}
