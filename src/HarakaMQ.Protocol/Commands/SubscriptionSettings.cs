using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>What a group keeps in order.</summary>
internal enum OrderKey
{
    Topic = 0,
    Publisher = 1,
    None = 2,
}

/// <summary>What a subscription may ask for beyond its filter.</summary>
internal sealed record SubscriptionSettings
{
    /// <summary>A <see cref="Since"/> that asks for all that a history has.</summary>
    public const long Start = 0;

    public static readonly SubscriptionSettings None = new();

    private const int Fields = 7;

    /// <summary>By what its client finds it again. The default is its filter.</summary>
    public string? Name { get; init; }

    public string? Group { get; init; }

    public OrderKey Order { get; init; }

    /// <summary>The date, in milliseconds, from which a new subscription is given the history.</summary>
    public long? Since { get; init; }

    public bool RetainedAtEveryStart { get; init; }

    /// <summary>Whether it takes requests, and not messages.</summary>
    public bool Serves { get; init; }

    public QueueLimits Limits { get; init; } = QueueLimits.None;

    public static SubscriptionSettings Read(PackBuffer buffer, ref MessagePackReader reader) => reader.ReadArrayHeader() == Fields
        ? new SubscriptionSettings
        {
            Name = buffer.ReadOptionalText(ref reader),
            Group = buffer.ReadOptionalText(ref reader),
            Order = (OrderKey)reader.ReadByte(),
            Since = PackBuffer.ReadOptional(ref reader),
            RetainedAtEveryStart = reader.ReadBoolean(),
            Serves = reader.ReadBoolean(),
            Limits = QueueLimits.Read(ref reader),
        }
        : throw new MessagePackSerializationException("A subscription has settings that this version does not know.");

    /// <summary>What is wrong with them, or null.</summary>
    public string? Check() => this switch
    {
        { Name: not null, Group: not null } => "a group is found by its own name, so leave Name out.",
        { Name: { } name } when Names.CheckSubscriptionName(name) is { } problem => problem,
        { Group: { } group } when Names.CheckGroup(group) is { } problem => problem,
        { Order: < OrderKey.Topic or > OrderKey.None } => "OrderBy must be Topic, Publisher or None.",
        { Group: null, Order: not OrderKey.Topic } => "OrderBy is for a Group. A subscription by itself is always in order.",
        { Since: < 0 } or { Limits.KeepMs: not null } => "a setting is out of range.",
        { Serves: true } and ({ Since: not null } or { RetainedAtEveryStart: true }) => "requests have no history and no retained values.",
        { Group: not null, RetainedAtEveryStart: true } => "a group is given the retained values once, so leave RetainedAtEveryStart out.",
        { Since: not null, Limits.MaxBytes: not null } =>
            "a history may be larger than MaxBytes, so leave that out, and set it with 'haraka queue limit' once it has caught up.",
        { Limits: { DropsOldest: true, MaxBytes: null } } => "WhenFull needs MaxBytes.",
        _ => null,
    };

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(Fields);
        writer.Write(Name);
        writer.Write(Group);
        writer.Write((int)Order);
        PackBuffer.WriteOptional(ref writer, Since);
        writer.Write(RetainedAtEveryStart);
        writer.Write(Serves);
        Limits.Write(ref writer);
    }
}
