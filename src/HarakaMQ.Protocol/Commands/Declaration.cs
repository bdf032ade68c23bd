using HarakaMQ.Protocol.Access;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

internal enum ExchangeKind
{
    Direct = 0,
    Fanout = 1,
    Topic = 2,
    Headers = 3,
}

/// <summary>A command that is neither a message nor an ack. These are rare, so they are plain objects.</summary>
internal abstract record Declaration
{
    /// <summary>Whether it has a form that release 1 does not know.</summary>
    public virtual bool NeedsVersion2 => false;

    /// <summary>Null if the untrusted head is malformed or of an unknown kind.</summary>
    public static Declaration? Read(PackBuffer buffer, ReadOnlySpan<byte> head)
    {
        try
        {
            MessagePackReader from = Command.Open(buffer, head, out CommandKind kind, out int fields);
            return (kind, fields) switch
            {
                (CommandKind.Subscribe, 3) => new Subscribe(from.ReadInt64(), buffer.ReadText(ref from), from.ReadBoolean()),
                (CommandKind.Subscribe, 4) => new Subscribe(from.ReadInt64(), buffer.ReadText(ref from), from.ReadBoolean())
                {
                    Settings = SubscriptionSettings.Read(buffer, ref from),
                },
                (CommandKind.Unsubscribe, 1) => new Unsubscribe(buffer.ReadText(ref from)),
                (CommandKind.Consume, 5) =>
                    new Consume(from.ReadInt64(), buffer.ReadText(ref from), from.ReadUInt16(), from.ReadInt32(), from.ReadBoolean()),
                (CommandKind.Consume, 8) => IfNewer(
                    new Consume(from.ReadInt64(), buffer.ReadText(ref from), from.ReadUInt16(), from.ReadInt32(), from.ReadBoolean())
                    {
                        Priority = from.ReadInt32(),
                        Shared = new SharePrefetch(from.ReadInt64(), from.ReadUInt16()) is { Channel: not 0 } shared ? shared : null,
                    }),
                (CommandKind.SharePrefetch, 2) => new SharePrefetch(from.ReadInt64(), from.ReadUInt16()),
                (CommandKind.Get, 2) => new Get(from.ReadInt64(), buffer.ReadText(ref from)),
                (CommandKind.Cancel, 3) => new Cancel(from.ReadInt64(), from.ReadInt64(), from.ReadBoolean()),
                (CommandKind.Close, 1) => new Close(from.ReadBoolean()),
                (CommandKind.DeclareExchange, 5) => new DeclareExchange(
                    buffer.ReadText(ref from), (ExchangeKind)from.ReadByte(), from.ReadBoolean(), from.ReadBoolean(), from.ReadBoolean()),
                (CommandKind.DeclareExchange, 7) => IfNewer(new DeclareExchange(
                    buffer.ReadText(ref from), (ExchangeKind)from.ReadByte(), from.ReadBoolean(), from.ReadBoolean(), from.ReadBoolean())
                {
                    Internal = from.ReadBoolean(),
                    Alternate = buffer.ReadOptionalText(ref from),
                }),
                (CommandKind.DeleteExchange, 2) => new DeleteExchange(buffer.ReadText(ref from), from.ReadBoolean()),
                (CommandKind.DeclareQueue, 3) when !HasNewerSettings(from) =>
                    new DeclareQueue(
                        buffer.ReadText(ref from), from.TryReadNil() ? null : QueueSettings.Read(buffer, ref from), from.ReadBoolean()),
                (CommandKind.DeleteQueue, 3) => new DeleteQueue(buffer.ReadText(ref from), from.ReadBoolean(), from.ReadBoolean()),
                (CommandKind.PurgeQueue, 1) => new PurgeQueue(buffer.ReadText(ref from)),
                (CommandKind.Bind or CommandKind.Unbind, 3) => BindingChange.Read(buffer, ref from, kind, hasArguments: false),
                (CommandKind.Bind or CommandKind.Unbind or CommandKind.BindExchange or CommandKind.UnbindExchange, 4) =>
                    IfNewer(BindingChange.Read(buffer, ref from, kind, hasArguments: true)),
                (CommandKind.Forbidden, 3) =>
                    new Forbidden(new Rule((Right)from.ReadByte(), (Resource)from.ReadByte(), buffer.ReadText(ref from))),
                (CommandKind.Refused, 1) => new Refused((RefusalReason)from.ReadByte()),
                (CommandKind.MqttConnect, 4) =>
                    new MqttConnect(from.ReadBoolean(), from.ReadUInt32(), from.ReadUInt32(), buffer.ReadText(ref from)),
                (CommandKind.MqttDisconnect, 2) => new MqttDisconnect(from.ReadBoolean(), from.ReadUInt32()),
                (CommandKind.MqttSubscribe, 2) => new MqttSubscribe(MqttFilter.Read(buffer, ref from), (RetainHandling)from.ReadByte()),
                (CommandKind.MqttUnsubscribe, 2) => new MqttUnsubscribe(buffer.ReadOptionalText(ref from), buffer.ReadText(ref from)),
                (CommandKind.MqttStep, 2) => new MqttStep((Qos2Step)from.ReadByte(), from.ReadUInt16()),
                (CommandKind.OpenLink, 6) => new OpenLink(
                    from.ReadUInt64(), buffer.ReadText(ref from), from.ReadUInt64(), LinkCommand.ReadFilters(buffer, ref from),
                    LinkCommand.ReadFilters(buffer, ref from), QueueLimits.Read(ref from)),
                (CommandKind.Relay, 7) => Relay.Read(buffer, ref from),
                _ => null,
            };
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            buffer.MalformedCommands++;
            return null;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer) => this switch
    {
        Subscribe { Settings: { } settings } it => Pack(buffer, CommandKind.Subscribe, it.Consumer, it.Filter, it.Durable, settings),
        Subscribe it => Pack(buffer, CommandKind.Subscribe, it.Consumer, it.Filter, it.Durable),
        Unsubscribe it => Pack(buffer, CommandKind.Unsubscribe, it.Filter),
        Consume { NeedsVersion2: true } it => Pack(
            buffer, CommandKind.Consume, it.Consumer, it.Queue, it.MaxMessages, it.MaxBytes, it.Exclusive, it.Priority,
            it.Shared?.Channel ?? 0, it.Shared?.MaxMessages ?? 0),
        SharePrefetch it => Pack(buffer, CommandKind.SharePrefetch, it.Channel, it.MaxMessages),
        Consume it => Pack(buffer, CommandKind.Consume, it.Consumer, it.Queue, it.MaxMessages, it.MaxBytes, it.Exclusive),
        Get it => Pack(buffer, CommandKind.Get, it.Consumer, it.Queue),
        Cancel it => Pack(buffer, CommandKind.Cancel, it.Consumer, it.Handed, it.Releases),
        Close it => Pack(buffer, CommandKind.Close, it.ForGood),
        DeclareExchange { NeedsVersion2: true } it => Pack(
            buffer, CommandKind.DeclareExchange, it.Name, (int)it.Kind, it.Durable, it.AutoDelete, it.Passive, it.Internal, it.Alternate),
        DeclareExchange it => Pack(buffer, CommandKind.DeclareExchange, it.Name, (int)it.Kind, it.Durable, it.AutoDelete, it.Passive),
        DeleteExchange it => Pack(buffer, CommandKind.DeleteExchange, it.Name, it.IfUnused),
        DeclareQueue it => Pack(buffer, CommandKind.DeclareQueue, it.Name, it.Settings, it.IsGenerated),
        DeleteQueue it => Pack(buffer, CommandKind.DeleteQueue, it.Name, it.IfUnused, it.IfEmpty),
        PurgeQueue it => Pack(buffer, CommandKind.PurgeQueue, it.Name),
        BindingChange { NeedsVersion2: true } it => Pack(buffer, it.Kind, it.Destination, it.Exchange, it.Key, it.Arguments),
        BindingChange it => Pack(buffer, it.Kind, it.Destination, it.Exchange, it.Key),
        Forbidden { Lacking: var it } => Pack(buffer, CommandKind.Forbidden, (int)it.Right, (int)it.Resource, it.Filter),
        Refused it => Pack(buffer, CommandKind.Refused, (int)it.Reason),
        MqttConnect it => Pack(buffer, CommandKind.MqttConnect, it.CleanStart, it.ExpirySeconds, it.WillDelaySeconds, it.Secret),
        MqttDisconnect it => Pack(buffer, CommandKind.MqttDisconnect, it.PublishesWill, it.ExpirySeconds),
        MqttSubscribe it => Pack(buffer, CommandKind.MqttSubscribe, it.Filter, (int)it.Retained),
        MqttUnsubscribe it => Pack(buffer, CommandKind.MqttUnsubscribe, it.Share, it.Filter),
        MqttStep it => Pack(buffer, CommandKind.MqttStep, (int)it.Step, (int)it.PacketId),
        OpenLink it => Pack(buffer, CommandKind.OpenLink, it.NewId, it.Secret, it.Peer, it.Sends, it.Takes, it.Limits),
        Relay it => Pack(buffer, CommandKind.Relay, it.Queue, it.Offset, it.Publisher, it.Run, it.Number, it.Date, it.Path),
        _ => throw new InvalidOperationException($"{GetType().Name} has no wire form."),
    };

    // Release 1 refuses a longer form whatever it holds, so one that holds nothing new must be refused here too.
    private static Declaration? IfNewer(Declaration declaration) => declaration.NeedsVersion2 ? declaration : null;

    // A newer client may send these, so they are unknown rather than malformed.
    private static bool HasNewerSettings(MessagePackReader from)
    {
        from.ReadStringSequence();
        return from.NextMessagePackType == MessagePackType.Array && from.ReadArrayHeader() > QueueSettings.Fields;
    }

    private static ReadOnlySpan<byte> Pack(PackBuffer buffer, CommandKind kind, params scoped ReadOnlySpan<object?> fields)
    {
        MessagePackWriter writer = Command.Begin(buffer, kind, fields.Length);
        foreach (object? field in fields)
        {
            if (field is QueueSettings settings)
                settings.Write(ref writer);
            else if (field is SubscriptionSettings options)
                options.Write(ref writer);
            else if (field is MqttFilter filter)
                filter.Write(ref writer);
            else if (field is BindingArguments arguments)
                BindingArguments.WriteOptional(ref writer, arguments);
            else if (field is QueueLimits limits)
                limits.Write(ref writer);
            else if (field is string[] filters)
                LinkCommand.WriteFilters(ref writer, filters);
            else if (field is ulong[] path)
                Relay.WritePath(ref writer, path);
            else if (field is ulong id)
                writer.Write(id);
            else if (field is bool flag)
                writer.Write(flag);
            else if (field is int or long)
                writer.Write(field as long? ?? (int)field);
            else
                writer.Write((string?)field);
        }

        return buffer.End(ref writer);
    }
}

/// <summary>Starts a consumer. Its id is the client's choice, and is never used twice in a run.</summary>
internal abstract record ConsumerRequest(long Consumer) : Declaration;

/// <summary>Makes the client's own queue for a filter, unless a durable one is there, and consumes it.</summary>
internal sealed record Subscribe(long Consumer, string Filter, bool Durable) : ConsumerRequest(Consumer)
{
    /// <summary>Null in the form that release 1 knows.</summary>
    public SubscriptionSettings? Settings { get; init; }

    /// <summary>By what a durable subscription is found again, and ended.</summary>
    public string Name => Settings?.Name ?? Filter;

    public string? Group => Settings?.Group;

    public override bool NeedsVersion2 => Settings is not null;
}

internal sealed record Consume(long Consumer, string Queue, int MaxMessages, int MaxBytes, bool Exclusive) : ConsumerRequest(Consumer)
{
    // Without a prefetch count, room enough for a program that acknowledges in batches.
    private const int UnlimitedBytes = 64 * 1024 * 1024;

    /// <summary>It is given messages only while all consumers with a higher one are at their limits.</summary>
    public int Priority { get; init; }

    /// <summary>The limit that it has together with the other consumers of its channel.</summary>
    public SharePrefetch? Shared { get; init; }

    public override bool NeedsVersion2 => Priority != 0 || Shared is not null;

    /// <summary>With the credit that RabbitMQ's two settings stand for.</summary>
    public static Consume For(string queue, bool autoAck, int prefetchCount, bool exclusive) =>
        autoAck ? new(0, queue, Limits.PrefetchMessages, Limits.PrefetchBytes, exclusive)
        : prefetchCount == 0 ? new(0, queue, ushort.MaxValue, UnlimitedBytes, exclusive)
        : new(0, queue, prefetchCount, int.MaxValue, exclusive);
}

/// <summary>Sets how many messages a channel's consumers may hold together. Zero is no limit.</summary>
internal sealed record SharePrefetch(long Channel, int MaxMessages) : Declaration
{
    public override bool NeedsVersion2 => true;
}

/// <summary>A consumer that is given one message, if one is ready, and then no more.</summary>
internal sealed record Get(long Consumer, string Queue) : ConsumerRequest(Consumer);

/// <summary>Stops a consumer.</summary>
/// <param name="Consumer">The consumer's id.</param>
/// <param name="Handed">How many of its deliveries the app was given. The later ones are requeued as never delivered.</param>
/// <param name="Releases">Whether the unacknowledged ones among the earlier go back too. Otherwise they wait for their acks.</param>
internal sealed record Cancel(long Consumer, long Handed, bool Releases) : Declaration;

internal sealed record Unsubscribe(string Filter) : Declaration;

/// <summary>The run is ending by choice: its consumers and exclusive queues go, and its will is not published.</summary>
/// <param name="ForGood">Whether the client can never come back, so that its record may go too.</param>
internal sealed record Close(bool ForGood) : Declaration;

/// <summary>What a broker logs in place of a command that the client's key does not allow.</summary>
internal sealed record Forbidden(Rule Lacking) : Declaration;

/// <summary>What a broker logs in place of a command that is unfit for the log, whatever the client's rights.</summary>
internal sealed record Refused(RefusalReason Reason) : Declaration;

internal enum RefusalReason
{
    /// <summary>Malformed, of a kind that only brokers write, or from a newer client.</summary>
    Unknown = 0,
    TooLarge = 1,

    /// <summary>It has bytes after its fields, or a body that its kind has no use for.</summary>
    Padded = 2,
}

internal sealed record DeclareExchange(string Name, ExchangeKind Kind, bool Durable, bool AutoDelete, bool Passive) : Declaration
{
    /// <summary>A command that changes nothing, for when only an answer is wanted.</summary>
    public static readonly DeclareExchange RoundTrip = new(Names.TopicExchange, default, default, default, Passive: true);

    /// <summary>Whether only other exchanges, and no client, may publish to it.</summary>
    public bool Internal { get; init; }

    /// <summary>The exchange that takes what matches none of its bindings.</summary>
    public string? Alternate { get; init; }

    public override bool NeedsVersion2 => Kind == ExchangeKind.Headers || Internal || Alternate is not null;
}

internal sealed record DeleteExchange(string Name, bool IfUnused) : Declaration;

/// <param name="Name">The queue.</param>
/// <param name="Settings">Null to ask about it without making it.</param>
/// <param name="IsGenerated">Whether the client library made the name up, as RabbitMQ's server would. That works offline.</param>
internal sealed record DeclareQueue(string Name, QueueSettings? Settings, bool IsGenerated = false) : Declaration
{
    public override bool NeedsVersion2 => Settings?.NeedsVersion2 == true;
}

internal sealed record DeleteQueue(string Name, bool IfUnused, bool IfEmpty) : Declaration;

internal sealed record PurgeQueue(string Name) : Declaration;
