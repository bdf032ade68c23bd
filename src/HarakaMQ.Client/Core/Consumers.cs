using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>This run's consumers, as the broker should have them: the active ones, and stopped ones that still hold messages.</summary>
internal sealed class Consumers(CommandWriter commands, Topology topology, bool durable)
{
    private readonly Dictionary<long, PrefetchBuffer> _inboxes = [];
    private readonly Dictionary<long, PrefetchBuffer> _requested = [];
    private readonly PackBuffer _buffer = new();
    private long _lastId;

    public int Count => _inboxes.Count;

    /// <summary>The inboxes that got messages or were closed by the broker. The shell empties it.</summary>
    public HashSet<PrefetchBuffer> Changed { get; } = [];

    public TentativeSubscriptions Tentative => field ??= new TentativeSubscriptions(Changed);

    /// <summary>Whether any subscription would lose its messages with the lease.</summary>
    public bool HasTransientSubscription => _inboxes.Values.Any(inbox => inbox.Request is Subscribe { Durable: false });

    /// <exception cref="ArgumentException">The filter is bad.</exception>
    /// <exception cref="InvalidOperationException">The subscription is being read already.</exception>
    public PrefetchBuffer OpenSubscription(string filter)
    {
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not subscribed: {problem}");
        if (durable && _inboxes.Values.Any(other => other is { IsClosed: false, Request: Subscribe same } && same.Filter == filter))
        {
            throw new InvalidOperationException(
                $"Not subscribed: this connection already reads '{filter}'. Dispose that subscription first.");
        }

        return Open(new Subscribe(0, filter, durable));
    }

    /// <summary>Saves a request, under a new consumer id.</summary>
    public PrefetchBuffer Open(ConsumerRequest request)
    {
        if (_inboxes.Count >= Limits.MaxConsumersPerClient)
        {
            throw new InvalidOperationException(
                $"Not done: a client may have {Limits.MaxConsumersPerClient} consumers and unacknowledged gets.");
        }

        commands.CheckControlRoom();
        var inbox = new PrefetchBuffer(request with { Consumer = ++_lastId }) { CountsDeliveries = SettingsOf(request)?.Quorum == true };
        Request(inbox);
        return inbox;
    }

    /// <param name="inbox">Whose message.</param>
    /// <param name="now">The time. Only looked at if the inbox has messages that can expire.</param>
    /// <param name="delivered">The message, which must be settled in the end.</param>
    public bool TryTake(PrefetchBuffer inbox, Instant now, out Delivered delivered)
    {
        while (inbox.TryTake(out delivered))
        {
            if (inbox.IsTentative)
                return true;

            inbox.Unsettled++;
            if (inbox.Request is Get)
                inbox.Close();

            // As in RabbitMQ, a queue's message cannot expire once it is given out. A subscription's can, up to its handler.
            if (now <= delivered.StaleAt || inbox.Request is not Subscribe)
                return true;
            Settle(inbox, delivered.Receipt, Disposition.Acknowledge);
        }

        ForgetIfDone(inbox);
        return false;
    }

    public void Settle(PrefetchBuffer inbox, in Receipt receipt, Disposition disposition)
    {
        if (inbox.IsTentative)
            return;

        // Acks wait for company, but not so long that the broker runs out of credit.
        int worthSending =
            inbox.Request switch { Subscribe => Limits.PrefetchMessages / 4, Consume consume => consume.MaxMessages / 4, _ => 1 };
        commands.Settle(receipt, disposition, disposition == Disposition.Acknowledge ? worthSending : 1);
        inbox.Unsettled--;
        ForgetIfDone(inbox);
    }

    /// <summary>Stops deliveries. With <paramref name="releases"/>, what the app has not settled goes back to the queue too.</summary>
    /// <remarks>
    /// An auto-delete queue may be gone before anything could go back to it, so what has arrived from one is still handed out.
    /// </remarks>
    public void Cancel(PrefetchBuffer inbox, bool releases)
    {
        if (inbox.IsTentative)
            Tentative.Close(inbox);
        else
            Cancel(inbox, releases, drains: !releases && SettingsOf(inbox.Request)?.AutoDelete == true);
    }

    /// <summary>A get's message may have left the queue unsent while no session could be told. Such a get is asked again.</summary>
    public void HandleNewSession()
    {
        Tentative.HandleNewSession();
        _inboxes.Values
            .Where(inbox => inbox is { Request: Get, Received: 0 } && !_requested.ContainsKey(inbox.RequestNumber))
            .ToList()
            .ForEach(inbox => Cancel(inbox, releases: true));
    }

    /// <summary>Drops a consumer that the broker did not make: it was refused, or is a get that found nothing.</summary>
    public void HandleResult(CommandResult outcome)
    {
        if (_requested.Remove(outcome.Last, out PrefetchBuffer? inbox) && (outcome.Reply.IsRefusal || outcome.Reply.Consumers == 0))
        {
            inbox.Close();
            _inboxes.Remove(inbox.Request.Consumer);
            Changed.Add(inbox);
        }
    }

    public void HandleConfirmed(long through)
    {
        foreach (long number in _requested.Keys)
        {
            if (number <= through)
                _requested.Remove(number);
        }
    }

    public void HandleDelivery(Session session, ReadOnlySpan<byte> message)
    {
        if (!DeliveryHeader.TryRead(_buffer, message, out DeliveryHeader header, out ReadOnlySpan<byte> bundle)
            || !_inboxes.TryGetValue(header.Consumer, out PrefetchBuffer? inbox))
        {
            return;
        }

        Instant staleAt = header.ExpiresAt == 0 ? Instant.Never : session.WhenPeerClockReads(header.ExpiresAt);
        if (header.Queue == 0)
            Cancel(inbox, releases: false, drains: true);
        else if (BundleReader.CountCommands(bundle) is > 0 and var count && inbox.Add(header, bundle, count, staleAt))
            Changed.Add(inbox);
    }

    /// <summary>Asks again for every active consumer, after <paramref name="restoreQueues"/>, once the broker has dropped them.</summary>
    public void Restore(Action restoreQueues)
    {
        // One that was asked for while the broker was away may exist after all.
        PrefetchBuffer[] inboxes = [.. _inboxes.Values];
        foreach (PrefetchBuffer inbox in inboxes)
            commands.Declare(new Cancel(inbox.Request.Consumer, inbox.Request is Subscribe ? long.MaxValue : inbox.Handed, Releases: true));
        _inboxes.Clear();
        _requested.Clear();

        restoreQueues();
        foreach (PrefetchBuffer inbox in inboxes)
        {
            if (inbox.IsClosed || inbox.IsCancelled)
            {
                inbox.Close();
                Changed.Add(inbox);
                continue;
            }

            inbox.Renew(++_lastId);
            Request(inbox);
        }
    }

    private QueueSettings? SettingsOf(ConsumerRequest request) =>
        request switch { Consume consume => topology.SettingsOf(consume.Queue), Get get => topology.SettingsOf(get.Queue), _ => null };

    private void Cancel(PrefetchBuffer inbox, bool releases, bool drains)
    {
        if (!_inboxes.ContainsKey(inbox.Request.Consumer))
            return;

        commands.Declare(new Cancel(inbox.Request.Consumer, drains ? inbox.Received : inbox.Handed, releases));
        inbox.IsCancelled = true;
        if (drains)
            inbox.Drain();
        else
            inbox.Close();
        Changed.Add(inbox);
        if (releases)
            _inboxes.Remove(inbox.Request.Consumer);
        ForgetIfDone(inbox);

        if (inbox.Request is Consume { Queue: var queue }
            && !_inboxes.Values.Any(other => other is { IsCancelled: false, Request: Consume same } && same.Queue == queue))
        {
            topology.HandleLastConsumerGone(queue);
        }
    }

    private void ForgetIfDone(PrefetchBuffer inbox)
    {
        if (inbox is { IsCancelled: true, IsClosed: true, Unsettled: 0 })
            _inboxes.Remove(inbox.Request.Consumer);
    }

    private void Request(PrefetchBuffer inbox)
    {
        inbox.RequestNumber = commands.Declare(inbox.Request);
        _inboxes[inbox.Request.Consumer] = _requested[inbox.RequestNumber] = inbox;
    }
}
