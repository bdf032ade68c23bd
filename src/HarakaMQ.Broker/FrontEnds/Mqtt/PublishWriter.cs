using System.Buffers;
using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>A message as the engine gives it to one of a session's consumers.</summary>
internal readonly ref struct Outgoing
{
    public required long Consumer { get; init; }

    public required ReadOnlySpan<char> Publisher { get; init; }

    public required EnvelopeView Envelope { get; init; }

    /// <summary>In the engine's spelling. Empty if MQTT cannot name it.</summary>
    public required ReadOnlySpan<char> Topic { get; init; }

    public required int BodyBytes { get; init; }

    public bool IsRetainedValue { get; init; }

    /// <summary>How long it is still valid, if it expires.</summary>
    public long? RemainingMicroseconds { get; init; }

    public static ReadOnlySpan<char> TopicOf(in EnvelopeView envelope, DeadLetterHistory? history)
    {
        if (envelope.IsTopicCall && history is null)
            return envelope.RoutingKey;

        ReadOnlySpan<char> key = history?.RoutingKey ?? envelope.RoutingKey;
        key = (history?.Exchange ?? envelope.Exchange).IsEmpty ? ReplyAddress.TopicOf(key) : key;
        return Names.CheckTopic(key) is null ? key : default;
    }
}

/// <summary>Writes a message as a PUBLISH, by the options of all the session's subscriptions that it matches (section 3.3.4).</summary>
internal sealed class PublishWriter(string client, IMqttSessionView state, PacketOutput output, int maxAliases, MqttResources shared)
{
    public const int NoSubscription = -1;

    // An identifier and at most four bytes.
    private const int NumberPropertyBytes = 5;

    private Dictionary<string, ushort>? _aliases;

    /// <summary>The highest QoS among those subscriptions. Call it before <see cref="TryBegin"/>.</summary>
    public int Match(in Outgoing message)
    {
        List<MqttFilter> matches = shared.Matches;
        matches.Clear();
        if (message.Consumer == MqttSession.OwnConsumer)
            state.Match(message.Topic, matches);
        else if (state.FindShare(message.Consumer) is { } share)
            matches.Add(share);

        int qos = NoSubscription;
        int kept = 0;
        for (int index = 0; index < matches.Count; index++)
        {
            MqttFilter filter = matches[index];
            bool isHidden = message.Topic is ['$', ..] && filter.Filter[0] is '*' or '#';
            if (isHidden || (filter.NoLocal && message.Publisher.SequenceEqual(client)))
                continue;

            matches[kept++] = filter;
            qos = Math.Max(qos, filter.Qos);
        }

        matches.RemoveRange(kept, matches.Count - kept);
        return qos;
    }

    /// <summary>Writes all but the body. False if the client cannot be sent it, which is counted as a drop.</summary>
    public bool TryBegin(in Outgoing message, int qos, ushort packetId, bool isDuplicate)
    {
        ReadOnlySpan<byte> topic =
            message.Topic.IsEmpty ? default : TopicMapping.ToMqtt(message.Topic, stackalloc byte[Limits.MaxNameBytes]);
        if (topic.IsEmpty || !MqttReader.IsText(topic))
            return Drop("MQTT cannot name their topic");

        bool retain = message.IsRetainedValue || (message.Envelope.Retain && shared.Matches.Exists(static it => it.RetainAsPublished));
        byte first = PublishPacket.FirstByteOf(qos, retain, isDuplicate && qos > 0);
        if (output.Version != MqttVersion.V5)
            return output.TryBeginPublish(first, topic, packetId, default, default, message.BodyBytes);

        ushort alias = 0;
        bool isKnown = _aliases?.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(message.Topic, out alias) == true;
        if (!isKnown && (_aliases?.Count ?? 0) < Math.Min(maxAliases, MqttLimits.TopicAliases))
            alias = (ushort)((_aliases?.Count ?? 0) + 1);

        byte[] room = ArrayPool<byte>.Shared.Rent((2 + shared.Matches.Count) * NumberPropertyBytes);
        bool fits = output.TryBeginPublish(
            first, isKnown ? default : topic, packetId, WriteOwnProperties(room, message, alias),
            shared.Properties.ToMqtt(message.Envelope.Properties), message.BodyBytes);
        ArrayPool<byte>.Shared.Return(room);
        if (fits && !isKnown && alias != 0)
            (_aliases ??= new(StringComparer.Ordinal))[message.Topic.ToString()] = alias;
        return fits || Drop("they are larger than its Maximum Packet Size");
    }

    public bool Drop(string cause)
    {
        shared.Note(IncidentKind.Dropped, $"{Scope.Label(client)}:{MqttSession.QueueName}", cause);
        return false;
    }

    private Span<byte> WriteOwnProperties(byte[] room, in Outgoing message, ushort alias)
    {
        var writer = new WireWriter(room);
        if (message.RemainingMicroseconds is { } remaining)
        {
            writer.WriteByte((byte)PropertyId.MessageExpiry);
            writer.WriteFourBytes(Math.Clamp((remaining + 999_999) / 1_000_000, 1, uint.MaxValue));
        }

        if (alias != 0)
        {
            writer.WriteByte((byte)PropertyId.TopicAlias);
            writer.WriteTwoBytes(alias);
        }

        foreach (MqttFilter filter in shared.Matches)
        {
            if (filter.Id == 0)
                continue;

            writer.WriteByte((byte)PropertyId.SubscriptionId);
            writer.WriteVarint(filter.Id);
        }

        return writer.Written;
    }
}
