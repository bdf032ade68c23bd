using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>
/// Sends the messages that skip the log, each after all that its session's queue had when it came. A new value would otherwise overtake
/// the retained one that it replaces.
/// </summary>
internal sealed class AtMostOnceSender(IMqttSessionView state, PublishWriter writer, PacketOutput output, MqttResources shared)
{
    private const int OverheadBytes = 160;

    private readonly Deque<Held> _held = new();
    private long _heldBytes;

    // The offset in the session's queue before which all has been sent.
    private long _reached;

    public bool IsEmpty => _held.Count == 0;

    /// <summary>False if too much waits already.</summary>
    public bool TrySend(long consumer, in AtMostOnceMessage message)
    {
        int bytes = OverheadBytes + message.Head.Length + message.Body.Length;
        if (!shared.SendBudget.TryHoldAtMostOnce(this, output.BufferedBytes + _heldBytes + bytes))
            return false;

        if (IsEmpty && IsDue(state.EndOffset))
        {
            Write(consumer, message.Publisher, message.Head, message.Body, shared.Now);
            return true;
        }

        _held.Add(new Held(state.EndOffset, consumer, message.Publisher.ToString(), [.. message.Head], [.. message.Body], shared.Now));
        _heldBytes += bytes;
        return true;
    }

    /// <summary>Sends those that came before the queue's message at this offset. At its end, that is all of them.</summary>
    public void Reach(long offset, bool isEnd = false)
    {
        _reached = Math.Max(_reached, offset);
        while (!IsEmpty && IsDue(isEnd ? offset : _held[0].After))
        {
            Held next = _held.RemoveFirst();
            _heldBytes -= OverheadBytes + next.Head.Length + next.Body.Length;
            Write(next.Consumer, next.Publisher, next.Head, next.Body, next.ArrivedAt);
        }
    }

    /// <summary>Call when the client has read all, and when it is gone.</summary>
    public void ReleaseRoom(bool isGone) => shared.SendBudget.TryHoldAtMostOnce(this, isGone ? 0 : _heldBytes);

    private bool IsDue(long after) => after <= _reached && output.BodyBytesDue == 0;

    private void Write(long consumer, ReadOnlySpan<char> publisher, ReadOnlySpan<byte> head, ReadOnlySpan<byte> body, Instant arrivedAt)
    {
        EnvelopeView.TryRead(shared.Deliveries, head, out EnvelopeView envelope);
        var message = new Outgoing
        {
            Consumer = consumer,
            Publisher = publisher,
            Envelope = envelope,
            Topic = Outgoing.TopicOf(envelope, history: null),
            BodyBytes = body.Length,
            RemainingMicroseconds = envelope.Deadline != 0 ? envelope.Deadline - shared.View.LogTimeAt(shared.Now)
                : (1000 * envelope.ExpiresAfterMs) - (shared.Now.Microseconds - arrivedAt.Microseconds),
        };
        bool isWanted = writer.Match(message) != PublishWriter.NoSubscription && message.RemainingMicroseconds is not < 0;
        if (isWanted && writer.TryBegin(message, qos: 0, packetId: 0, isDuplicate: false))
            output.WriteBody(body);
    }

    private sealed record Held(long After, long Consumer, string Publisher, byte[] Head, byte[] Body, Instant ArrivedAt);
}
