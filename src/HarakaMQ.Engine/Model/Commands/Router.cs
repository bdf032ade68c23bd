using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Gives the state machine the stored messages that it must look into: wills and dead letters.</summary>
internal interface IMessageSource
{
    /// <summary>The span's bundle from its series on, valid until a queue changes. False while it is being loaded.</summary>
    bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series);
}

/// <summary>Routes messages into queues: publishes, wills and dead letters.</summary>
internal sealed class Router(BrokerState state, IMessageSource messages)
{
    private static readonly QueueSettings ParkedSettings = new(Durable: true, Exclusive: false, AutoDelete: false);

    private readonly PackBuffer _buffer = new();
    private readonly List<Binding> _matches = [];
    private readonly List<SmartQueue> _targets = [];

    // Set while a dispatch waits for disk. Its dead letters wait too, so that the pause changes no order.
    private bool _isDispatching;

    /// <param name="head">The untrusted head of the messages.</param>
    /// <param name="span">The messages.</param>
    /// <param name="series">Their bundle from their series on.</param>
    /// <returns>Null if there is nothing to tell the publisher.</returns>
    public Reply? Publish(ReadOnlySpan<byte> head, MessageSpan span, ReadOnlySpan<byte> series)
    {
        if (Check(head, out EnvelopeView envelope) is { } refusal)
            return refusal;

        if (span.Bytes > Limits.MaxMessageBytes + head.Length + sizeof(int))
            return Refusals.TooLarge;

        span = span.ExpiringAfter(state.Time, envelope.ExpiresAfterMs);
        if (envelope.Retain && !Retain(envelope.RoutingKey.ToString(), span, series))
        {
            return Reply.Refuse(
                ReplyCode.ResourceError, $"the broker retains {RetainedMessages.MaxTopics} topics already. Clear some with an empty body.");
        }

        if (!TryFindTargets(envelope.Exchange, envelope.RoutingKey))
            return Refusals.NoExchange(envelope.Exchange.ToString());

        foreach (SmartQueue queue in _targets)
            Enqueue(queue, span);
        state.Context.Counts.Published += span.Count;
        if (_targets.Count > 0)
            return null;

        state.Context.Counts.Unrouted += span.Count;
        state.Unrouted.Note(envelope.Exchange, envelope.RoutingKey, span.Count, state.Time);
        return envelope.Mandatory ? Reply.NoRoute : null;
    }

    /// <summary>Null if the untrusted head of a publish or a will is good.</summary>
    public Reply? Check(ReadOnlySpan<byte> head, out EnvelopeView envelope)
    {
        if (!EnvelopeView.TryRead(_buffer, head, out envelope) || (envelope.Retain && !envelope.IsTopicCall))
            return Reply.UnknownCommand;

        return envelope.IsTopicCall && Names.CheckTopic(envelope.RoutingKey) is { } problem
            ? Reply.Refuse(ReplyCode.PreconditionFailed, problem)
            : null;
    }

    public bool TryLoad(MessageSpan will) => messages.TryRead(will, out _);

    /// <summary>Call in the same step as a <see cref="TryLoad"/> that succeeded.</summary>
    public void PublishWill(MessageSpan will)
    {
        bool isLoaded = messages.TryRead(will, out ReadOnlySpan<byte> series);
        Invariant.Assert(isLoaded, "A will is loaded before the record that may publish it is applied.");
        Publish(will.ReaderIn(series).Head, will, series);
    }

    /// <summary>
    /// Dispatches the queues that changed and routes their dead letters, until nothing is left. Each is one step.
    /// False if it waits for disk, or has no steps left.
    /// </summary>
    public bool TryDrain(ref int steps)
    {
        for (; steps > 0; steps--)
        {
            if (!_isDispatching && state.Context.DeadLetters.TryPeek(out DeadLetter letter))
            {
                if (!messages.TryRead(letter.Span, out ReadOnlySpan<byte> series))
                    return false;
                RouteDeadLetter(state.Context.DeadLetters.Dequeue(), letter.Span.ReaderIn(series).Head);
            }
            else if (state.HasQueuesToDispatch)
            {
                _isDispatching = !state.TryDispatchNext();
                if (_isDispatching)
                    return false;
            }
            else
            {
                return state.Context.TryReleasePurgedPages();
            }
        }

        return false;
    }

    private bool Retain(string topic, MessageSpan span, ReadOnlySpan<byte> series)
    {
        MessageSpan last = span.After(span.Count - 1);
        return state.Retained.TrySet(topic, last.ReaderIn(series).NextBody().IsEmpty ? null : last, state.Time);
    }

    /// <summary>Fills <see cref="_targets"/>. False if there is no such exchange.</summary>
    private bool TryFindTargets(ReadOnlySpan<char> exchangeName, ReadOnlySpan<char> key)
    {
        _targets.Clear();
        if (exchangeName.IsEmpty && state.FindQueue(key) is { } named)
            _targets.Add(named);
        if (exchangeName.IsEmpty || state.FindExchange(exchangeName) is not { } exchange)
            return exchangeName.IsEmpty;

        // By id, so that a queue with several matching bindings gets one copy, and the order is the same on every replay.
        _matches.Clear();
        exchange.Match(key, _matches);
        _matches.Sort((left, right) => left.Queue.Id.CompareTo(right.Queue.Id));
        foreach (Binding binding in _matches)
        {
            if (_targets.Count == 0 || _targets[^1] != binding.Queue)
                _targets.Add(binding.Queue);
        }

        return true;
    }

    private void Enqueue(SmartQueue queue, MessageSpan span)
    {
        queue.Enqueue(span, state.Time);
        state.ScheduleDispatch(queue);
    }

    private void RouteDeadLetter(DeadLetter letter, ReadOnlySpan<byte> head)
    {
        DeadLetterHistory? before = DeadLetterHistory.Read(letter.Span.History);
        EnvelopeView.TryRead(_buffer, head, out EnvelopeView published);
        var death = new Death(
            letter.From.Name, letter.Reason, before?.Exchange ?? published.Exchange.ToString(),
            before?.RoutingKey ?? published.RoutingKey.ToString(), Count: 1, UnixSeconds: state.Time / 1_000_000);

        MessageSpan span = letter.Span with { ExpiresAt = 0, Retained = false };
        QueueSettings settings = letter.From.Settings;
        string routingKey = settings.DeadLetterRoutingKey ?? death.RoutingKey;
        if (letter.ParkedBy is { } client)
            Park(client, span with { History = DeadLetterHistory.After(before, death, death.Exchange, death.RoutingKey).ToBytes() });
        else
            Forward(span, DeadLetterHistory.After(before, death, settings.DeadLetterExchange!, routingKey));
    }

    private void Park(ClientRecord client, MessageSpan span)
    {
        string name = Names.ParkedQueue(client.Label);
        SmartQueue queue = state.FindQueue(name)
            ?? state.AddQueue(new SmartQueue(state.NextQueueId(), name, ParkedSettings, state.Context) { Account = client.Account });
        Enqueue(queue, span);
    }

    private void Forward(MessageSpan span, DeadLetterHistory history)
    {
        TryFindTargets(history.Exchange, history.RoutingKey);
        _targets.RemoveAll(queue => history.WouldCircleAt(queue.Name));
        long copies = history.Copies * _targets.Count;
        if (history.Copies > 1 && _targets.Count > 1 && copies > DeadLetterHistory.MaxCopies)
            return;

        span = span with { History = (history with { Copies = copies }).ToBytes() };
        _targets.ForEach(queue => Enqueue(queue, span));
    }
}
