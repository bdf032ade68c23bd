using HarakaMQ.Client.Core;
using HarakaMQ.Client.Hosting.Channels;
using HarakaMQ.Primitives;

namespace HarakaMQ.Client.Hosting;

/// <summary>The channel that made a publish, and its sequence number there: zero without confirms, and for a declaration.</summary>
internal readonly record struct Sender(ChannelPublisher? Owner, ulong Sequence)
{
    public Sender After(long count) => Sequence == 0 ? this : this with { Sequence = Sequence + (ulong)count };
}

/// <summary>
/// Remembers which channel made each unconfirmed RabbitMQ-style publish, in runs, to tell it what came of them. Used under the gate.
/// </summary>
internal sealed class ConfirmTracker
{
    private readonly Deque<(long First, long Count, Sender Sender)> _runs = new();

    public void Add(long number, Sender sender)
    {
        if (_runs.Count > 0 && _runs.Last is var (first, count, last) && first + count == number && last.After(count) == sender)
            _runs.Last.Count++;
        else
            _runs.Add((number, 1, sender));
    }

    /// <summary>False if some of the commands were topic calls, which no channel is told about.</summary>
    public bool Report(ResultReport report)
    {
        (long from, long to, long told) = (report.Result.First, report.Result.Last, 0);
        for (int index = 0; index < _runs.Count && _runs[index].First <= to; index++)
        {
            (long first, long count, Sender sender) = _runs[index];
            for (long number = Math.Max(first, from); number <= Math.Min(first + count - 1, to); number++, told++)
            {
                sender.Owner!.HandleResult(
                    sender.After(number - first).Sequence, report.Result.Reply, report.Returned.ElementAtOrDefault((int)(number - from)));
            }
        }

        return told == report.Result.Count;
    }

    public void Confirm(long through) => Settle(through, static (owner, sequence) => owner.HandleConfirmed(sequence));

    public void Drop(long through) => Settle(through, static (owner, sequence) => owner.HandleDropped(sequence));

    private void Settle(long through, Action<ChannelPublisher, ulong> tell)
    {
        while (_runs.Count > 0 && _runs[0] is var (first, count, sender) && first <= through)
        {
            long done = Math.Min(count, through - first + 1);
            if (done == count)
                _runs.RemoveFirst();
            else
                _runs[0] = (first + done, count - done, sender.After(done));
            tell(sender.Owner!, sender.After(done - 1).Sequence);
        }
    }
}
