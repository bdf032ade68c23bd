using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>
/// Sends a session its messages, and settles them as the client acknowledges them. PUBREL follows the commit of the PUBREC, so no member
/// sends a message again once its client may have forgotten its identifier.
/// </summary>
internal sealed class PublishSender
{
    private const int MaxBufferedBytes = 128 * 1024;

    private readonly Dictionary<ushort, InFlight> _inFlight = [];
    private readonly IMqttSessionView _state;
    private readonly AnswerStream _control;
    private readonly PacketOutput _output;
    private readonly PublishWriter _writer;
    private readonly MqttResources _shared;
    private readonly int _window;

    // Where the rest of a large body is, so that many subscribers cost no more memory than one.
    private (LogPosition Record, int Start) _rest;

    // A QoS 0 message is settled only once that rest is read, or its record could be deleted first.
    private InFlight? _settledAfterRest;

    public PublishSender(
        string client, IMqttSessionView state, ConnectPacket connect, AnswerStream control, PacketOutput output, MqttResources shared)
    {
        _state = state;
        _control = control;
        _output = output;
        _shared = shared;
        _writer = new PublishWriter(client, state, output, connect.TopicAliasMaximum, shared);
        AtMostOnce = new AtMostOnceSender(state, _writer, output, shared);
        _window = Math.Min(connect.ReceiveMaximum, MqttLimits.InFlight);
        foreach (ushort id in state.Released.OrderBy(id => (ushort)(id - PacketIdOf(state.ResumedAt))))
        {
            _inFlight[id] = new InFlight(PacketType.PubComp);
            output.WriteAck(PacketType.PubRel, id);
        }
    }

    public AtMostOnceSender AtMostOnce { get; }

    /// <summary>False if the connection cannot go on, because a message that is partly sent has left the log.</summary>
    public bool TryFill(Instant now, DeliveryFeed feed)
    {
        if (!feed.IsEmpty)
            _shared.SendBudget.SetBusy(this, isBusy: true);

        int share = Math.Min(_shared.SendBudget.ShareBytes, MaxBufferedBytes);
        Lookup lookup = Lookup.Found;
        while (lookup == Lookup.Found && _output.BufferedBytes < share)
        {
            if (_output.BodyBytesDue > 0)
                lookup = SendPiece(feed, share);
            else if (!feed.TryPeek(now, out DeliveryBatch batch) || !TrySend(now, feed, batch, share))
                break;
        }

        bool isAtEnd = feed.IsEmpty && !_state.HasBacklog;
        AtMostOnce.Reach(isAtEnd ? _state.EndOffset : 0, isAtEnd);
        return lookup != Lookup.Missing;
    }

    /// <summary>Takes a PUBACK, a PUBREC or a PUBCOMP. One for an unknown identifier may be left from an earlier session.</summary>
    public Outcome Handle(PacketType type, AckPacket ack)
    {
        if (!_control.HasRoom())
            return Outcome.Later;

        bool isKnown = _inFlight.TryGetValue(ack.PacketId, out InFlight sent);
        bool isRepeat = type == PacketType.PubRec && sent.Awaits == PacketType.PubComp;
        if (isKnown && sent.Awaits != type && !isRepeat)
            return Outcome.OfBad(type, ReasonCode.ProtocolError);

        if (isKnown && !isRepeat)
        {
            _inFlight.Remove(ack.PacketId);
            if (type == PacketType.PubComp)
                _control.Add(new MqttStep(Qos2Step.Completed, ack.PacketId));
            else if (type == PacketType.PubAck || ack.IsRefusal)
                Settle(sent);
            else
                Release(ack.PacketId, sent);
        }
        else if (type == PacketType.PubRec && !ack.IsRefusal)
        {
            _control.Owe(new Answer(PacketType.PubRel, ack.PacketId));
        }

        return Outcome.Done;
    }

    /// <summary>Gives its shares of memory back. Call when the client has read all, and when it is gone.</summary>
    public void ReleaseRoom(bool isGone)
    {
        _shared.SendBudget.SetBusy(this, isBusy: false);
        AtMostOnce.ReleaseRoom(isGone);
    }

    private static ushort PacketIdOf(long sequence) => (ushort)(1 + (sequence % ushort.MaxValue));

    private bool TrySend(Instant now, DeliveryFeed feed, DeliveryBatch batch, int share)
    {
        DeadLetterHistory? history = DeadLetterHistory.Read(batch.Span.History);
        long? remaining = batch.Span.ExpiresAt == 0 ? null : batch.Span.ExpiresAt - _shared.View.LogTimeAt(now);
        int count = 0;
        for (; count < batch.Span.Count && _output.BodyBytesDue == 0 && _output.BufferedBytes < share; count++)
        {
            AtMostOnce.Reach(batch.Consumer == MqttSession.OwnConsumer ? batch.Offset + count : 0);
            ReadOnlySpan<byte> body = batch.Next(out ReadOnlySpan<byte> head);
            EnvelopeView.TryRead(_shared.Deliveries, head, out EnvelopeView envelope);
            var message = new Outgoing
            {
                Consumer = batch.Consumer,
                Publisher = batch.Publisher,
                Envelope = envelope,
                Topic = Outgoing.TopicOf(envelope, history),
                BodyBytes = body.Length,
                IsRetainedValue = batch.Span.Retained,
                RemainingMicroseconds = remaining,
            };
            _rest = (batch.Span.Record, batch.BodyEnd - body.Length);
            var receipt = new InFlight(default, batch.Queue, batch.Offset + count);
            if (!TrySend(message, body.Length <= share ? body : default, batch.Sequence + count, receipt))
                break;
        }

        feed.Advance(batch, count);
        feed.EndTurn(batch.Consumer);
        return count > 0 || batch.Queue == 0;
    }

    // False if it must wait for an acknowledgement or a commit.
    private bool TrySend(in Outgoing message, ReadOnlySpan<byte> body, long sequence, InFlight receipt)
    {
        bool mayBeRepeat = sequence < _state.ResumedAt;
        int granted = _writer.Match(message);
        bool hasLeftShare = message.Consumer != MqttSession.OwnConsumer && _state.FindShare(message.Consumer) is null;
        if (sequence < _state.Retired.Until && (mayBeRepeat || hasLeftShare))
            granted = Math.Max(granted, _state.Retired.Qos);

        int qos = Math.Min(granted, PropertyMapping.QosOf(message.Envelope.Properties));
        ushort id = qos > 0 ? PacketIdOf(sequence) : default;
        if (!_control.HasRoom() || (qos > 0 && (_inFlight.Count >= _window || _inFlight.ContainsKey(id) || _state.IsReleased(id))))
            return false;

        bool isWanted = (qos > 0 || (qos == 0 && !mayBeRepeat) || message.Topic.IsEmpty)
            && (message.RemainingMicroseconds is not < 0 || _writer.Drop(Death.Expired));
        if (!isWanted || !_writer.TryBegin(message, qos, id, mayBeRepeat))
        {
            // The client may have had it before, and would take the next message with its identifier for a repeat.
            if (qos == 2 && mayBeRepeat)
                Release(id, receipt);
            else
                Settle(receipt);
            return true;
        }

        _output.WriteBody(body);
        if (qos > 0)
            _inFlight[id] = receipt with { Awaits = qos == 1 ? PacketType.PubAck : PacketType.PubRec };
        else if (_output.BodyBytesDue > 0)
            _settledAfterRest = receipt;
        else
            Settle(receipt);
        return true;
    }

    private Lookup SendPiece(DeliveryFeed feed, int maxBytes)
    {
        Lookup lookup = feed.FindPart(_rest.Record, _rest.Start, out ReadOnlySpan<byte> bytes);
        if (lookup != Lookup.Found)
            return lookup;

        int length = Math.Min(bytes.Length, Math.Min(_output.BodyBytesDue, maxBytes));
        _output.WriteBody(bytes[..length]);
        _rest.Start += length;
        if (_output.BodyBytesDue == 0 && _settledAfterRest is { } receipt)
        {
            Settle(receipt);
            _settledAfterRest = null;
        }

        return lookup;
    }

    private void Settle(in InFlight message) => _control.Settle(message.Queue, message.Offset);

    private void Release(ushort id, in InFlight message)
    {
        Settle(message);
        _control.Add(new MqttStep(Qos2Step.Released, id));
        _control.Owe(new Answer(PacketType.PubRel, id));
        _inFlight[id] = new InFlight(PacketType.PubComp);
    }

    private readonly record struct InFlight(PacketType Awaits, long Queue = 0, long Offset = 0);
}
