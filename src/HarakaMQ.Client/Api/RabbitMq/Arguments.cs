using System.Globalization;
using System.Text;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>A value that RabbitMQ would close the channel for, with reply code 406.</summary>
internal sealed class BadValueException(string message) : Exception(message);

/// <summary>Checks what a RabbitMQ program passes. Whatever is not supported is refused by its name, and never ignored.</summary>
internal static class Arguments
{
    public const string DirectReplyTo = "amq.rabbitmq.reply-to";

    public static NotSupportedException NotSupported(string what, string instead) => new($"HarakaMQ does not support {what}. {instead}");

    public static string Name(string what, string name)
    {
        ArgumentNullException.ThrowIfNull(name, what);
        return Names.CheckLength(what, name) is { } problem ? throw new ArgumentException($"Not done: {problem}") : name;
    }

    public static void RefuseAny(string of, IDictionary<string, object?>? arguments)
    {
        if (arguments is { Count: > 0 })
            throw NotSupported($"the {of} argument '{arguments.Keys.First()}'", "Leave it out.");
    }

    public static ExchangeKind ToExchangeKind(string type) => type switch
    {
        ExchangeType.Direct => ExchangeKind.Direct,
        ExchangeType.Fanout => ExchangeKind.Fanout,
        ExchangeType.Topic => ExchangeKind.Topic,
        _ => throw NotSupported($"exchanges of type '{type}'", "Use direct, fanout or topic."),
    };

    public static QueueSettings ToQueueSettings(bool durable, bool exclusive, bool autoDelete, IDictionary<string, object?>? arguments)
    {
        var settings = new QueueSettings(durable && !exclusive, exclusive, autoDelete);
        foreach ((string key, object? value) in arguments ?? new Dictionary<string, object?>())
        {
            settings = key switch
            {
                Headers.XMessageTTL => settings with { MessageTtlMs = Count(key, value, Limits.MaxTimeToLiveMs) },
                Headers.XMaxLength => settings with { MaxLength = Count(key, value, long.MaxValue) },
                Headers.XDeliveryLimit => settings with { DeliveryLimit = value is -1 or -1L ? null : Count(key, value, long.MaxValue) },
                Headers.XDeadLetterExchange => settings with { DeadLetterExchange = Name(key, Text(key, value)) },
                Headers.XDeadLetterRoutingKey => settings with { DeadLetterRoutingKey = Name(key, Text(key, value)) },
                Headers.XQueueType when Text(key, value) is "classic" or "quorum" =>
                    settings with { Quorum = Text(key, value) == "quorum" },
                Headers.XOverflow when Text(key, value) is "drop-head" => settings,
                Headers.XQueueType => throw NotSupported($"{key} '{Text(key, value)}'", "Use classic or quorum."),
                Headers.XOverflow => throw NotSupported($"{key} '{Text(key, value)}'", "A queue at x-max-length drops its oldest message."),
                _ => throw NotSupported($"the queue argument '{key}'", "Leave it out."),
            };
        }

        return settings switch
        {
            { DeadLetterRoutingKey: not null, DeadLetterExchange: null } =>
                throw new BadValueException(
                    $"invalid arg '{Headers.XDeadLetterRoutingKey}': it needs '{Headers.XDeadLetterExchange}' too."),
            { Quorum: true } and not { Durable: true, AutoDelete: false } =>
                throw new BadValueException(
                    "invalid property for a quorum queue: it must be durable, and neither exclusive nor auto-delete."),
            _ => settings,
        };
    }

    /// <summary>Checks the properties that mean something to a broker, and returns the message's time to live.</summary>
    public static long? CheckProperties(IReadOnlyBasicProperties? properties)
    {
        if (properties?.Headers is { } headers && (headers.ContainsKey("CC") || headers.ContainsKey("BCC")))
            throw NotSupported("routing by the headers 'CC' and 'BCC'", "Publish once for each key, or bind the queues to one key.");
        if (properties?.ReplyTo == DirectReplyTo)
            throw NoDirectReplyTo();

        return properties?.Expiration switch
        {
            null => null,
            var text when long.TryParse(text, NumberStyles.None, CultureInfo.InvariantCulture, out long life)
                && life <= Limits.MaxTimeToLiveMs => life,
            var text => throw new BadValueException($"invalid expiration '{Names.Show(text)}'. It must be a whole number of milliseconds."),
        };
    }

    public static NotSupportedException NoDirectReplyTo() =>
        NotSupported($"direct reply-to ('{DirectReplyTo}')", "Declare a queue with no name, and have replies sent there.");

    private static long Count(string key, object? value, long max) =>
        value is sbyte or byte or short or ushort or int or uint or long
            && Convert.ToInt64(value, CultureInfo.InvariantCulture) is >= 0 and var count
        && count <= max
            ? count
            : throw new BadValueException($"invalid arg '{key}': it must be an integer from 0 to {max}, not the {Describe(value)}.");

    private static string Text(string key, object? value) => value switch
    {
        string text => text,
        byte[] text => Encoding.UTF8.GetString(text),
        _ => throw new BadValueException($"invalid arg '{key}': it must be a string, not the {Describe(value)}."),
    };

    private static string Describe(object? value) =>
        string.Create(CultureInfo.InvariantCulture, $"{value?.GetType().Name ?? "value"} '{value ?? "null"}'");
}
