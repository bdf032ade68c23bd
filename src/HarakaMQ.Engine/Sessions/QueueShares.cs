using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Log;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// Holds back those who publish to a queue that has taken its share of the disk, so that the rest still find room. The share is three
/// times the room that is left: a lone queue stops at three quarters, and each further one at three quarters of the rest.
/// </summary>
internal sealed class QueueShares(Journal journal, DiskRoom disk)
{
    private const int ShareOfRoom = 3;

    private readonly PackBuffer _buffer = new();
    private readonly List<HashSet<Binding>> _matches = [];
    private readonly HashSet<HashSet<Binding>> _checked = [];
    private readonly HashSet<Exchange> _followed = [];
    private readonly Dictionary<SmartQueue, HashSet<Action>> _waiters = [];
    private readonly HashSet<SmartQueue> _logged = [];

    /// <summary>The queues for which a publisher waits.</summary>
    public IReadOnlyCollection<IQueueView> Full => _waiters.Keys;

    // What is logged and in no queue yet. It may all be for the queue in question.
    private long UnappliedBytes
    {
        get
        {
            long bytes = -LogFormat.OffsetOf(journal.Applied);
            for (int segment = LogFormat.SegmentOf(journal.Applied); segment <= LogFormat.SegmentOf(journal.Log.End); segment++)
                bytes += journal.Log.StoredBytesOf(segment);
            return bytes;
        }
    }

    /// <summary>A queue past its share that a message of this bundle would enter. Costs nothing while the disk is far from full.</summary>
    public SmartQueue? FindFull(ReadOnlySpan<byte> bundle)
    {
        long room = disk.Bytes;
        if (journal.Logs.Bytes / ShareOfRoom <= room)
            return null;

        SmartQueue? full = null;
        for (var reader = new BundleReader(bundle); full is null && reader.NextSeries();)
        {
            if (Command.KindOf(reader.Head) == CommandKind.Publish && EnvelopeView.TryRead(_buffer, reader.Head, out EnvelopeView envelope))
                full = FindFull(envelope, room);
        }

        _checked.Clear();
        _followed.Clear();
        return full;
    }

    /// <summary>Has <paramref name="wake"/> called once, when the bundle is worth trying again.</summary>
    public void Wait(SmartQueue queue, Action wake)
    {
        if (!_waiters.TryAdd(queue, [wake]))
            _waiters[queue].Add(wake);
    }

    public void StopWaiting(SmartQueue queue, Action wake)
    {
        if (_waiters.TryGetValue(queue, out HashSet<Action>? waiters) && waiters.Remove(wake) && waiters.Count == 0)
            _waiters.Remove(queue);
    }

    public void WakeThoseWithRoom() => Wake(evenIfFull: false);

    /// <summary>Names each full queue once, and again only after it has been well within its share.</summary>
    public void Sweep(ILogger logger)
    {
        _logged.RemoveWhere(queue => queue.Bytes <= disk.Bytes);
        foreach (SmartQueue queue in _waiters.Keys.Where(queue => queue.Bytes > disk.Bytes && _logged.Add(queue)))
            logger.LogQueueFull(queue.Name, queue.Ready + queue.Unacked, queue.Bytes);

        // A binding may have gone, so that a bundle no longer reaches the queue that it waits for.
        Wake(evenIfFull: true);
    }

    private void Wake(bool evenIfFull)
    {
        foreach ((SmartQueue queue, HashSet<Action> waiters) in _waiters)
        {
            if (!evenIfFull && IsPastShare(queue, disk.Bytes))
                continue;

            _waiters.Remove(queue);
            foreach (Action wake in waiters)
                wake();
        }
    }

    private SmartQueue? FindFull(in EnvelopeView envelope, long room)
    {
        if (envelope.Exchange.IsEmpty)
            return journal.State.FindQueue(envelope.RoutingKey) is { } named ? FindFull(named, room) : null;

        _matches.Clear();
        journal.State.FindExchange(envelope.Exchange)?.Match(envelope.RoutingKey, _matches);
        SmartQueue? fullest = null;
        foreach (HashSet<Binding> bindings in _matches.Where(_checked.Add))
        {
            foreach (Binding binding in bindings)
                fullest = FindFull(binding.Queue, room) is { } full && !(fullest?.Bytes >= full.Bytes) ? full : fullest;
        }

        return fullest;
    }

    // A queue that stays short may still fill another with its dead letters.
    private SmartQueue? FindFull(SmartQueue queue, long room)
    {
        if (IsPastShare(queue, room))
            return queue;

        return queue.Settings switch
        {
            { DeadLetterExchange: "", DeadLetterRoutingKey: { } name } when journal.State.FindQueue(name) is { } next =>
                IsPastShare(next, room) ? next : null,
            { DeadLetterExchange: { } name } when journal.State.FindExchange(name) is { } exchange && _followed.Add(exchange) =>
                exchange.Bindings.Select(binding => binding.Queue).FirstOrDefault(next => IsPastShare(next, room)),
            _ => null,
        };
    }

    // A queue at its length limit drops a message for each that it takes, and so does not grow.
    private bool IsPastShare(SmartQueue queue, long room) =>
        queue.Bytes > room / 4 && (queue.Bytes + UnappliedBytes) / ShareOfRoom > room && !(queue.Ready >= queue.Settings.MaxLength);
}
