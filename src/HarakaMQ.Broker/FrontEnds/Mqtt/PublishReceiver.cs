using System.Text;
using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Takes a client's messages. QoS 1 and 2 are acknowledged once they are committed, and QoS 0 is passed on at most once.</summary>
internal sealed class PublishReceiver(
    EngineSession session, IMqttSessionView state, AnswerStream publishes, AnswerStream control, AtMostOnceRouter atMostOnce,
    MqttResources shared)
{
    private readonly PacketIdSet _received = new(state.Received);
    private byte[]?[]? _aliases;
    private HashSet<ushort>? _unsubmitted;
    private long _atMostOnceCount;

    /// <summary>How many messages have not had their last acknowledgement (section 4.9).</summary>
    public int Unanswered { get; private set; }

    /// <summary>Whether one of QoS 1 or 2 was refused here.</summary>
    public bool HasRefused { get; private set; }

    /// <summary>Makes the head of a message or a will. A failure here refuses only the message.</summary>
    public static Outcome ToEnvelope(
        in PublishPacket packet, Permissions? permissions, IMqttSessionView? state, MqttResources shared, out Envelope envelope)
    {
        envelope = default;
        bool isReply = packet.Topic is [(byte)'$', ..]
            && Encoding.UTF8.GetString(packet.Topic).StartsWith(TopicMapping.ReplyPrefix, StringComparison.Ordinal);
        string? key = isReply
            ? Names.GeneratedPrefix + Encoding.UTF8.GetString(packet.Topic[TopicMapping.ReplyPrefix.Length..])
            : TopicMapping.ToEngine(packet.Topic);
        if (key is null || Names.CheckLength("", key) is not null)
        {
            return new Outcome(
                ReasonCode.TopicNameInvalid, $"a topic may have {Limits.MaxNameBytes} bytes, an empty level counting as one");
        }

        if (!isReply && permissions?.ToPublish(Names.TopicExchange, key) is { } lacking)
            return Forbid(permissions, lacking);

        string? replyTo = packet.Properties.Has(PropertyId.ResponseTopic)
            && TopicMapping.ToEngine(packet.Properties.BytesOf(PropertyId.ResponseTopic)) is { } topic
                ? state?.AddressRepliesTo(topic) : null;
        byte[] properties = shared.Properties.ToStored(packet, Names.CheckLength("", replyTo) is null ? replyTo : null);
        if (properties.Length > Limits.MaxPropertiesBytes)
            return new Outcome(ReasonCode.QuotaExceeded, "a message's properties may have 64 KiB");

        long? lifetime = packet.Properties.NumberOf(PropertyId.MessageExpiry) is > 0 and var seconds
            ? Math.Min(1000L * seconds, Limits.MaxTimeToLiveMs)
            : null;
        envelope =
            new Envelope(key, isReply ? "" : null, Retain: packet.Retain && !isReply, ExpiresAfterMs: lifetime, Properties: properties);
        return Outcome.Done;
    }

    public static Outcome Forbid(Permissions user, Rule lacking) =>
        new(ReasonCode.NotAuthorized, $"the user '{user.Key}' may not do this. That takes a user added with {lacking}");

    /// <param name="now">The time.</param>
    /// <param name="packet">The message.</param>
    /// <param name="areSubscriptionsCommitted">Whether a message that skips the log would find the client's own.</param>
    public Outcome Handle(Instant now, PublishPacket packet, bool areSubscriptionsCommitted)
    {
        // A message that skips the log must not overtake one that is in it, and a reply needs its subscription's queue.
        bool skipsLog = packet is { Qos: 0, Retain: false, Payload.Length: <= Limits.MaxAtMostOnceBytes };
        bool waitsForSubscriptions = (skipsLog || packet.Properties.Has(PropertyId.ResponseTopic)) && !areSubscriptionsCommitted;
        int bytes = packet.Topic.Length + packet.Properties.Bytes.Length + packet.Payload.Length;
        if (waitsForSubscriptions || (skipsLog ? publishes.Confirmed < publishes.Last : !publishes.HasRoom(bytes)))
            return Outcome.Later;
        if (!TryResolveAlias(ref packet))
        {
            return new Outcome(
                ReasonCode.TopicAliasInvalid, $"its topic alias was never set, or is not from 1 to {MqttLimits.TopicAliases}");
        }

        Unanswered += packet.Qos > 0 ? 1 : 0;
        var answer = new Answer(packet.Qos == 1 ? PacketType.PubAck : PacketType.PubRec, packet.PacketId);
        if (packet.Qos == 2 && _received.Contains(packet.PacketId))
        {
            publishes.Owe(answer);
        }
        else if (ToEnvelope(packet, session.Permissions, state, shared, out Envelope envelope) is { IsFailure: true } refusal)
        {
            shared.Note(IncidentKind.Refused, Scope.Label(session.Name), refusal.Cause!);
            HasRefused |= packet.Qos > 0;
            if (packet.Qos > 0)
                publishes.Owe(answer with { Code = refusal.Code });
        }
        else if (skipsLog)
        {
            atMostOnce.Publish(now, session, ++_atMostOnceCount, envelope.Write(shared.Envelopes), packet.Payload);
        }
        else
        {
            Store(packet, envelope, answer);
        }

        return Outcome.Done;
    }

    public Outcome HandleRelease(ushort packetId)
    {
        // The log must have the message's identifier before it is freed.
        if (!control.HasRoom() || (_unsubmitted?.Contains(packetId) == true && !publishes.IsSubmitted))
            return Outcome.Later;

        if (_received.Contains(packetId))
            control.Add(new MqttStep(Qos2Step.Freed, packetId));
        _received.Remove(packetId);
        control.Owe(new Answer(PacketType.PubComp, packetId));
        return Outcome.Done;
    }

    public void HandleAnswered(in Answer answer)
    {
        bool isRefusal = answer.Code != ReasonCode.Success;
        if (answer.Type == PacketType.PubRec && isRefusal)
            _received.Remove(answer.PacketId);
        if (answer.Type is PacketType.PubAck or PacketType.PubComp || (answer.Type == PacketType.PubRec && isRefusal))
            Unanswered = Math.Max(0, Unanswered - 1);
    }

    private void Store(in PublishPacket packet, in Envelope envelope, Answer answer)
    {
        if (publishes.IsSubmitted)
            _unsubmitted?.Clear();

        answer = answer with { Command = publishes.Add(envelope.Write(shared.Envelopes), packet.Payload) };
        if (packet.Qos == 2)
        {
            publishes.Add(new MqttStep(Qos2Step.Received, packet.PacketId));
            _received.Add(packet.PacketId);
            (_unsubmitted ??= []).Add(packet.PacketId);
        }

        if (packet.Qos > 0)
            publishes.Owe(answer);
    }

    private bool TryResolveAlias(ref PublishPacket packet)
    {
        if (packet.Properties.NumberOf(PropertyId.TopicAlias) is not { } alias)
            return true;
        if (alias is 0 or > MqttLimits.TopicAliases)
            return false;

        // One byte past the limit is enough to have it refused again.
        ref byte[]? known = ref (_aliases ??= new byte[MqttLimits.TopicAliases][])[alias - 1];
        if (packet.Topic.IsEmpty)
            packet = packet with { Topic = known };
        else
            known = packet.Topic[..Math.Min(packet.Topic.Length, Limits.MaxNameBytes + 1)].ToArray();
        return known is not null;
    }
}
