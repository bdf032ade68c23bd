using System.Globalization;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Protocol.Channels;

/// <summary>A value that RabbitMQ would close the channel for, with reply code 406.</summary>
internal sealed class BadValueException(string message) : Exception(message);

/// <summary>
/// Turns a RabbitMQ program's arguments, as stored maps, into commands. What would change behaviour and is not supported is refused by
/// its name.
/// </summary>
internal static class ChannelArguments
{
    public const string DirectReplyTo = "amq.rabbitmq.reply-to";

    /// <summary>Of the queue that stands for <see cref="DirectReplyTo"/> while a channel consumes that.</summary>
    public static readonly QueueSettings ReplyQueue = new(Durable: false, Exclusive: true, AutoDelete: true);

    public static NotSupportedException NotSupported(string what, string instead) => new($"HarakaMQ does not support {what}. {instead}");

    public static NotSupportedException NoCarbonCopies() =>
        NotSupported("routing by the headers 'CC' and 'BCC'", "Publish once for each key, or bind the queues to one key.");

    public static NotSupportedException NoTransactions() => NotSupported("transactions (TxSelect)", "Use publisher confirms.");

    public static NotSupportedException NoVirtualHosts(string host) =>
        NotSupported($"virtual hosts (VirtualHost is '{Names.Show(host)}')", "Run a broker for each, or put a prefix on the names.");

    public static NotSupportedException NoPrefetchSize() => NotSupported("a prefetchSize in BasicQos", "Pass 0, and limit the count.");

    public static NotSupportedException NoRecoverInPlace() => NotSupported("BasicRecover with requeue: false", "Pass true.");

    public static BadValueException NoReplyConsumer() =>
        new($"fast reply consumer does not exist. Consume '{DirectReplyTo}' on this channel first.");

    public static Reply UnknownTag(ulong tag) => Reply.Refuse(
        ReplyCode.PreconditionFailed,
        $"unknown delivery tag {tag}. Settle each delivery once, on the channel that it came on, and not at all with autoAck.");

    public static Reply TagInUse(string tag) =>
        Reply.Refuse(ReplyCode.NotAllowed, $"attempt to reuse consumer tag '{Names.Show(tag)}'. Leave the tag empty to have one made up.");

    public static string GenerateTag(RandomSource random) => FormattableString.Invariant($"amq.ctag-{random():x16}");

    public static Reply? CheckReplyConsumer(bool autoAck, bool isSecond) => autoAck && !isSecond
        ? null
        : Reply.Refuse(
            ReplyCode.PreconditionFailed, autoAck ? "reply consumer already set." : "reply consumer cannot acknowledge. Pass autoAck.");

    public static NotSupportedException NoExchangeType(string type) =>
        NotSupported($"exchanges of type '{Names.Show(type)}'", "Use direct, fanout, topic or headers.");

    public static ExchangeKind? FindExchangeKind(string type) => type switch
    {
        "direct" => ExchangeKind.Direct,
        "fanout" => ExchangeKind.Fanout,
        "topic" => ExchangeKind.Topic,
        "headers" => ExchangeKind.Headers,
        _ => null,
    };

    public static string? ToAlternateExchange(ReadOnlyMemory<byte> arguments)
    {
        string? alternate = null;
        foreach ((string key, object? value) in HeaderTable.Read(arguments))
        {
            if (key == "alternate-exchange")
                alternate = Name(key, value) is not "" and var name ? name : throw Invalid(key, "an exchange's name", value);
            else
                RefuseExtension("exchange", key);
        }

        return alternate;
    }

    public static BindingChange WithArguments(BindingChange change, ReadOnlyMemory<byte> arguments)
    {
        change = change with { Arguments = BindingArguments.From(arguments) };
        return change.Arguments is null || change.Write(new PackBuffer()).Length <= Command.MaxArrayBytes
            ? change
            : throw new BadValueException($"a binding's names and arguments may have {Command.MaxArrayBytes} bytes together.");
    }

    public static int ToConsumerPriority(ReadOnlyMemory<byte> arguments)
    {
        int priority = 0;
        foreach ((string key, object? value) in HeaderTable.Read(arguments))
        {
            if (key == "x-priority")
                priority = (int)Integer(key, value, int.MinValue, int.MaxValue);
            else if (key != "x-cancel-on-ha-failover")
                RefuseExtension("consumer", key);
        }

        return priority;
    }

    public static QueueSettings ToQueueSettings(bool durable, bool exclusive, bool autoDelete, ReadOnlyMemory<byte> arguments)
    {
        var settings = new QueueSettings(durable && !exclusive, exclusive, autoDelete);
        foreach ((string key, object? value) in HeaderTable.Read(arguments))
            settings = With(settings, key, value);

        return settings switch
        {
            { DeadLetterRoutingKey: not null, DeadLetterExchange: null } =>
                throw new BadValueException("invalid arg 'x-dead-letter-routing-key': it needs 'x-dead-letter-exchange' too."),
            { Quorum: true } and not { Durable: true, AutoDelete: false } => throw new BadValueException(
                "invalid property for a quorum queue: it must be durable, and neither exclusive nor auto-delete."),
            _ => settings,
        };
    }

    public static long ToTimeToLive(string expiration) =>
        long.TryParse(expiration, NumberStyles.None, CultureInfo.InvariantCulture, out long life) && life <= Limits.MaxTimeToLiveMs
            ? life
            : throw new BadValueException($"invalid expiration '{Names.Show(expiration)}'. It must be a whole number of milliseconds.");

    private static QueueSettings With(QueueSettings settings, string key, object? value)
    {
        return key switch
        {
            "x-message-ttl" => settings with { MessageTtlMs = Integer(key, value, 0, Limits.MaxTimeToLiveMs) },
            "x-expires" => settings with { ExpiresMs = Integer(key, value, 1, Limits.MaxTimeToLiveMs) },
            "x-max-length" => settings with { MaxLength = Integer(key, value, 0, long.MaxValue) },
            "x-max-length-bytes" => settings with { MaxLengthBytes = Integer(key, value, 0, long.MaxValue) },
            "x-max-priority" => settings with { MaxPriority = (int)Integer(key, value, 0, byte.MaxValue) },
            "x-delivery-limit" => settings with { DeliveryLimit = value is -1L ? null : Integer(key, value, 0, long.MaxValue) },
            "x-dead-letter-exchange" => settings with { DeadLetterExchange = Name(key, value) },
            "x-dead-letter-routing-key" => settings with { DeadLetterRoutingKey = Name(key, value) },
            "x-single-active-consumer" => settings with { SingleActiveConsumer = value as bool? ?? throw Invalid(key, "a bool", value) },
            "x-overflow" => settings with { Overflow = ToOverflow() },
            "x-queue-type" when Name(key, value) is "classic" or "quorum" => settings with { Quorum = value is "quorum" },
            "x-queue-type" => throw NotSupported($"{key} '{Names.Show(Name(key, value))}'", "Use classic or quorum."),
            _ when IsTuning(key) || !IsExtension(key) => settings,
            _ => throw NotSupported($"the queue argument '{Names.Show(key)}'", "Leave it out."),
        };

        Overflow ToOverflow() => value switch
        {
            "drop-head" => Overflow.DropHead,
            "reject-publish" => Overflow.RejectPublish,
            "reject-publish-dlx" => Overflow.RejectPublishDlx,
            _ => throw Invalid(key, "drop-head, reject-publish or reject-publish-dlx", value),
        };
    }

    // These say where and how RabbitMQ stores a queue. Here every queue is on every member's disk, and no dead letter is lost.
    private static bool IsTuning(string key) => key is "x-queue-mode" or "x-queue-version" or "x-queue-master-locator"
        or "x-queue-leader-locator" or "x-quorum-initial-group-size" or "x-quorum-target-group-size" or "x-ha-policy"
        or "x-max-in-memory-length" or "x-max-in-memory-bytes" or "x-dead-letter-strategy";

    // Any other argument is the program's own note, and means nothing to RabbitMQ either.
    private static bool IsExtension(string key) => key.StartsWith("x-", StringComparison.Ordinal);

    private static void RefuseExtension(string of, string key)
    {
        if (IsExtension(key))
            throw NotSupported($"the {of} argument '{Names.Show(key)}'", "Leave it out.");
    }

    private static long Integer(string key, object? value, long min, long max) => value is long number && number >= min && number <= max
        ? number
        : throw Invalid(key, FormattableString.Invariant($"an integer from {min} to {max}"), value);

    private static string Name(string key, object? value) =>
        value is string text && Names.CheckLength(key, text) is null ? text : throw Invalid(key, "a string of at most 255 bytes", value);

    private static BadValueException Invalid(string key, string wanted, object? value) =>
        new($"invalid arg '{key}': it must be {wanted}, not " +
        (value is string text ? $"the string '{Names.Show(text)}'." : FormattableString.Invariant($"'{value ?? "null"}'.")));
}
