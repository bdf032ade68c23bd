using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Routing;

/// <summary>Moves messages into queues: published ones, wills, and those that other queues gave up.</summary>
internal sealed class Router(BrokerState state, IMessageSource messages)
{
    private static readonly QueueSettings ParkedSettings = new(Durable: true, Exclusive: false, AutoDelete: false);

    private readonly PackBuffer _buffer = new();
    private readonly List<Binding> _matches = [];
    private readonly List<SmartQueue> _targets = [];

    /// <param name="head">The untrusted head of the messages.</param>
    /// <param name="span">The messages.</param>
    /// <returns>Null if there is nothing to tell the publisher.</returns>
    public Reply? Publish(ReadOnlySpan<byte> head, MessageSpan span)
    {
        if (Check(head, out EnvelopeView envelope) is { } refusal)
            return refusal;

        if (span.Bytes > Limits.MaxMessageBytes + head.Length + sizeof(int))
            return Reply.Refuse(ReplyCode.PreconditionFailed, "the message is larger than the limit of 16 MiB. Split it.");

        span = span.ExpiringAfter(state.Time, envelope.ExpiresAfterMs);
        if (envelope.Retain && !Retain(envelope.RoutingKey.ToString(), span))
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
        state.Strays.Note(envelope.Exchange, envelope.RoutingKey, span.Count, state.Time);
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

    public void PublishWill(MessageSpan will) => Publish(messages.Open(will).Head.ToArray(), will);

    /// <summary>Lets the queues that changed dispatch, and passes on what they give up, until all is at rest.</summary>
    public void Settle()
    {
        while (true)
        {
            if (state.Context.DeadLetters.TryDequeue(out DeadLetter letter))
                PassOn(letter);
            else if (!state.TryDispatchNext())
                return;
        }
    }

    private bool Retain(string topic, MessageSpan span)
    {
        MessageSpan last = span.After(span.Count - 1);
        return state.Retained.TrySet(topic, messages.Open(last).NextBody().IsEmpty ? null : last, state.Time);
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
        state.Touch(queue);
    }

    private void PassOn(DeadLetter letter)
    {
        DeadLetterHistory? before = DeadLetterHistory.Read(letter.Span.Trail);
        EnvelopeView.TryRead(_buffer, messages.Open(letter.Span).Head, out EnvelopeView published);
        var death = new Death(
            letter.From.Name, letter.Reason, before?.Exchange ?? published.Exchange.ToString(),
            before?.RoutingKey ?? published.RoutingKey.ToString(), Count: 1, UnixSeconds: state.Time / 1_000_000);

        MessageSpan span = letter.Span with { ExpiresAt = 0, Retained = false };
        QueueSettings settings = letter.From.Settings;
        if (letter.ParkedBy is { } client)
            Park(client, span with { Trail = DeadLetterHistory.After(before, death, death.Exchange, death.RoutingKey).ToBytes() });
        else
            Forward(span, DeadLetterHistory.After(before, death, settings.DeadLetterExchange!, settings.DeadLetterRoutingKey ?? death.RoutingKey));
    }

    private void Park(ClientRecord client, MessageSpan span)
    {
        string name = Names.ParkedQueue(client.Label);
        SmartQueue queue = state.FindQueue(name)
            ?? state.AddQueue(new SmartQueue(state.NextQueueId(), name, ParkedSettings, state.Context) { Maker = client.Account });
        Enqueue(queue, span);
    }

    private void Forward(MessageSpan span, DeadLetterHistory trail)
    {
        TryFindTargets(trail.Exchange, trail.RoutingKey);
        _targets.RemoveAll(queue => trail.WouldCircleAt(queue.Name));
        long copies = trail.Copies * _targets.Count;
        if (trail.Copies > 1 && _targets.Count > 1 && copies > DeadLetterHistory.MaxCopies)
            return;

        span = span with { Trail = (trail with { Copies = copies }).ToBytes() };
        _targets.ForEach(queue => Enqueue(queue, span));
    }
}
