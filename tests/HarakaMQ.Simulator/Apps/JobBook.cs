using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Apps;

/// <summary>Records what every worker saw and decided about each job, and checks that the broker did no more and no less.</summary>
internal sealed class JobBook(Network network, QueueSettings settings)
{
    private readonly Dictionary<Letter, Job> _jobs = [];
    private readonly List<bool> _expires = [];

    /// <summary>Notes whether the next job that is published can expire.</summary>
    public long? NoteLife(long? milliseconds)
    {
        _expires.Add(milliseconds is not null);
        return milliseconds;
    }

    /// <summary>Called as a worker is given a job.</summary>
    public void NoteDelivery(Letter letter, Receipt receipt)
    {
        Job job = Find(letter);
        network.Require(job.Offset is null || job.Offset == receipt.Offset, $"{letter} entered the queue twice.");
        job.Offset = receipt.Offset;
        network.Require(
            job.DeliveryCounts.Add(receipt.DeliveryCount), $"{letter} was given out twice as delivery {receipt.DeliveryCount}.");
        network.Require(!(receipt.DeliveryCount > settings.DeliveryLimit + 1), $"{letter} was given out more often than the limit.");
    }

    /// <summary>Called just before a worker saves its decision.</summary>
    public void NoteDecision(Letter letter, Disposition disposition) => Find(letter).Decisions.Add(disposition);

    /// <summary>Called when an ack is confirmed. The job must have left the queue.</summary>
    public void NoteAckConfirmed(Letter letter, Receipt receipt)
    {
        if (network.Foremost is { IsRunning: true } broker && broker.State.Queues.TryGetValue(receipt.Queue, out var queue))
        {
            network.Require(
                !queue.Deliveries.Unsettled.Any(delivery => delivery.Offset <= receipt.Offset && receipt.Offset < delivery.End),
                $"{letter} is still queued after its ack was confirmed.");
        }
    }

    public void NoteDeath(Letter letter, Receipt receipt, DeadLetterHistory? trail)
    {
        Job job = Find(letter);
        network.Require(job.DeadOffset is null || job.DeadOffset == receipt.Offset, $"{letter} was dead-lettered twice.");
        job.DeadOffset = receipt.Offset;
        bool hadCause = trail?.Deaths is [{ Queue: "jobs", Count: 1, Reason: var reason }] && reason switch
        {
            Death.Rejected => job.Decisions.Contains(Disposition.Reject),
            Death.Expired => settings.MessageTtlMs is not null || _expires[letter.Number],
            Death.MaxLength => settings.MaxLength is not null,
            _ => settings.DeliveryLimit is not null,
        };
        network.Require(hadCause, $"{letter} was dead-lettered without cause: {trail?.First}.");
    }

    public void Check(Publisher publisher)
    {
        foreach (Letter letter in publisher.Sent.Where(letter => _jobs.ContainsKey(letter) || !publisher.Excused.Contains(letter)))
        {
            Job job = Find(letter);
            network.Require(
                job.Decisions.Contains(Disposition.Acknowledge)
                    || job.DeadOffset is not null, $"{letter} was neither done nor dead-lettered.");
        }

        long[] offsets = [.. publisher.Sent.Select(letter => Find(letter).Offset).OfType<long>()];
        network.Require(offsets.SequenceEqual(offsets.Order()), "The jobs were not first given out in their publisher's order.");
    }

    private Job Find(Letter letter) => _jobs.TryGetValue(letter, out Job? job) ? job : _jobs[letter] = new Job();

    private sealed class Job
    {
        public long? Offset { get; set; }

        public long? DeadOffset { get; set; }

        public HashSet<int> DeliveryCounts { get; } = [];

        public List<Disposition> Decisions { get; } = [];
    }
}
