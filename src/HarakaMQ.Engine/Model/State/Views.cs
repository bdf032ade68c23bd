using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>The state as front ends and reports see it. They cannot change it: only the state machine does.</summary>
internal interface IStateView
{
    MachineVersion Version { get; }

    IReadOnlyCollection<IClientView> Clients { get; }

    IReadOnlyCollection<IQueueView> Queues { get; }

    IReadOnlyCollection<IQueueView> Histories { get; }

    IReadOnlyCollection<ILinkView> Links { get; }

    int RetainedCount { get; }

    IRevocationsView Revoked { get; }

    IReadOnlyDictionary<string, User> Users { get; }

    MessageCounts Counts { get; }

    /// <summary>The last few topics that matched no queue, the latest first.</summary>
    IEnumerable<(string Exchange, string Topic, long Count, long Time)> Unrouted { get; }

    /// <summary>Whether the exchange exists, and clients may publish to it.</summary>
    bool TakesPublishes(string exchange);

    IClientView? FindClient(string name);

    IQueueView? FindQueue(long id);

    IQueueView? FindQueue(string name);

    /// <summary>The queues that a message to this topic would enter.</summary>
    IEnumerable<IQueueView> QueuesFor(string topic);
}

/// <inheritdoc cref="Revocations"/>
internal interface IRevocationsView
{
    IReadOnlySet<string> Names { get; }

    IReadOnlyDictionary<ulong, string> Ids { get; }

    int Count { get; }

    bool Covers(string? key, ulong keyId);
}

/// <inheritdoc cref="ClientRecord"/>
internal interface IClientView
{
    string Name { get; }

    string Label { get; }

    string? Key { get; }

    ulong Host { get; }

    ulong KeyId { get; }

    PeerAddress LastAddress { get; }

    long LastHeard { get; }

    bool IsPresent { get; }

    /// <summary>Null unless it is an MQTT client that has a session.</summary>
    IMqttSessionView? Mqtt { get; }

    int ConsumerCount { get; }

    int SubscriptionCount { get; }

    /// <summary>Null unless it is one end of a link between brokers.</summary>
    ILinkView? Link { get; }

    /// <summary>The messages that wait in the queues that it owns.</summary>
    long Waiting { get; }

    /// <summary>The messages that its consumers hold.</summary>
    long Unacked { get; }
}

/// <inheritdoc cref="MqttSession"/>
internal interface IMqttSessionView
{
    /// <summary>The offset that a message would get if it entered its own queue now, unless some before it are dropped.</summary>
    long EndOffset { get; }

    /// <summary>Whether that queue has messages that are not assigned to it yet.</summary>
    bool HasBacklog { get; }

    /// <summary>Messages below this sequence number may have been sent on an earlier connection.</summary>
    long ResumedAt { get; }

    /// <summary>Messages below this sequence number may be owed, with up to this QoS, to a subscription that has ended.</summary>
    (long Until, int Qos) Retired { get; }

    /// <summary>The identifiers of the client's QoS 2 messages that await its PUBREL.</summary>
    IEnumerable<ushort> Received { get; }

    /// <summary>The identifiers of the QoS 2 messages to the client that await its PUBCOMP.</summary>
    IEnumerable<ushort> Released { get; }

    /// <summary>The subscriptions that each connection must make again, so that its rights are checked.</summary>
    IEnumerable<MqttFilter> Suspended { get; }

    bool IsReleased(ushort packetId);

    /// <summary>A <see cref="ReplyAddress"/>. Null if the session has no queue.</summary>
    string? AddressRepliesTo(string topic);

    /// <summary>The shared subscription that a consumer serves, unless that has ended.</summary>
    MqttFilter? FindShare(long consumer);

    /// <summary>Adds the subscriptions that match, but for the shared ones.</summary>
    void Match(ReadOnlySpan<char> topic, List<MqttFilter> matches);
}

/// <inheritdoc cref="LinkState"/>
internal interface ILinkView
{
    IClientView Client { get; }

    ulong Self { get; }

    ulong Peer { get; }

    string[] Takes { get; }

    LinkMark Mark { get; }

    IQueueView? Backlog { get; }

    /// <summary>Whether the last message that the other broker's mark counts is still unacknowledged here.</summary>
    bool Awaits(LinkMark mark);

    /// <summary>A <see cref="ReplyAddress"/> that leads back to a queue of the other broker.</summary>
    string? AddressRepliesTo(string queue);
}

internal enum QueueKind
{
    Named,
    Subscription,
    Group,
    History,
}

/// <inheritdoc cref="SmartQueue"/>
internal interface IQueueView
{
    long Id { get; }

    string Name { get; }

    QueueSettings Settings { get; }

    IClientView? Owner { get; }

    string? Filter { get; }

    /// <summary>For people to read. An MQTT session's queue has several, and its <see cref="Filter"/> only covers them.</summary>
    string? ShownFilter { get; }

    long Ready { get; }

    long Unacked { get; }

    int ConsumerCount { get; }

    QueueKind Kind { get; }

    string SubscriptionName { get; }

    QueueLimits Limits { get; }

    long Bytes { get; }

    /// <summary>Whether it is a subscription that its key no longer covers.</summary>
    bool IsUnbound { get; }

    /// <summary>For a group.</summary>
    OrderKey? Order { get; }

    /// <summary>For a history, the date from which it has every message.</summary>
    long? StartDate { get; }

    /// <summary>For a history, how many subscriptions are still being given it.</summary>
    int Replays { get; }

    /// <summary>Adds the oldest messages to a list, without moving any. False if a page of the backlog is still being loaded.</summary>
    bool TryListOldest(int maxMessages, List<QueuedMessages> oldest, Action? waiter);
}

/// <summary>Neighbouring messages of a queue, with how often they were given out, and who holds them now.</summary>
internal readonly record struct QueuedMessages(MessageSpan Span, int DeliveryCount = 0, IClientView? Holder = null);
