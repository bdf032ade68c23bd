using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Turns SUBSCRIBE and UNSUBSCRIBE into commands.</summary>
internal sealed class SubscriptionRequests(EngineSession session, AnswerStream control, ConnectPacket client, MqttResources shared)
{
    private readonly bool _isBridge = client.IsBridge;
    private readonly bool _takesRequests = client.Version == MqttVersion.V5;
    private long _lastChange;

    public bool AreCommitted => control.Confirmed >= _lastChange;

    /// <summary>A shared subscription that the user has lost the right to ends. An own one keeps its messages, and gets no more.</summary>
    public void Resume(IMqttSessionView state)
    {
        foreach (MqttFilter filter in state.Suspended)
        {
            var again = new MqttSubscribe(filter, RetainHandling.Never);
            if (session.Permissions?.To(again) is null)
                _lastChange = control.Add(again);
            else if (filter.Share is not null)
                _lastChange = control.Add(new MqttUnsubscribe(filter.Share, filter.Filter));
        }
    }

    public void Handle(PacketType type, SubscribePacket packet)
    {
        foreach ((int index, RequestedFilter requested) in packet.Filters.Index())
        {
            Answer answer = type == PacketType.Subscribe ? Subscribe(requested, packet.SubscriptionId) : Unsubscribe(requested);
            control.Owe(answer with { PacketId = packet.PacketId, HasMore = index < packet.Filters.Count - 1 });
        }

        _lastChange = control.Last;
    }

    private static string? FilterOf(RequestedFilter requested) =>
        Names.CheckLength("", requested.Share) is null ? TopicMapping.ToEngine(requested.Filter) : null;

    private Answer Subscribe(RequestedFilter requested, int id)
    {
        if (FilterOf(requested) is not { } filter)
            return Refuse(new Outcome(ReasonCode.TopicFilterInvalid, $"a filter and a share's name may have {Limits.MaxNameBytes} bytes"));

        var command = new MqttSubscribe(
            new MqttFilter(
                requested.Share, filter, requested.Qos, requested.NoLocal || (_isBridge && requested.Share is null),
                requested.RetainAsPublished || _isBridge, id, _takesRequests),
            (RetainHandling)requested.RetainHandling);
        return session.Permissions?.To(command) is { } lacking
            ? Refuse(PublishReceiver.Forbid(session.Permissions, lacking))
            : new Answer(PacketType.SubAck, 0, (ReasonCode)requested.Qos, control.Add(command));
    }

    private Answer Unsubscribe(RequestedFilter requested) => FilterOf(requested) is { } filter
        ? new Answer(PacketType.UnsubAck, 0, Command: control.Add(new MqttUnsubscribe(requested.Share, filter)))
        : new Answer(PacketType.UnsubAck, 0, ReasonCode.NoSubscriptionExisted);

    private Answer Refuse(Outcome refusal)
    {
        shared.Note(IncidentKind.Refused, Scope.Label(session.Name), refusal.Cause!);
        return new Answer(PacketType.SubAck, 0, refusal.Code);
    }
}
