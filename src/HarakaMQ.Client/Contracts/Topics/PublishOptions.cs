using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client;

/// <summary>What a message carries beside its body, and how it travels.</summary>
public readonly record struct PublishOptions
{
    /// <summary>Keeps it as its topic's last value, which every new subscription is given first. An empty body clears the value.</summary>
    public bool Retain { get; init; }

    /// <summary>How long after the broker took it the message may still go to a handler. The broker's downtime does not count.</summary>
    public TimeSpan? ExpiresAfter { get; init; }

    /// <summary>
    /// How long after this call the message may still go to a handler, wherever it waits. Use it for commands. It cannot be combined with
    /// <see cref="ExpiresAfter"/>.
    /// </summary>
    public TimeSpan? ValidFor { get; init; }

    /// <summary>
    /// Skips the outbox and the broker's disk. The message reaches the subscribers that are connected, and is dropped rather than kept
    /// waiting. Its body may have 128 KiB.
    /// </summary>
    public bool AtMostOnce { get; init; }

    /// <summary>Strings, bytes, numbers, bools, and lists and tables of those, in up to 64 KiB.</summary>
    public IDictionary<string, object?>? Headers { get; init; }

    /// <summary>The body's media type, as in <c>application/json</c>.</summary>
    public string? ContentType { get; init; }

    /// <param name="topic">The topic.</param>
    /// <param name="properties">Those of a request, to which the headers and the content type are added.</param>
    internal Envelope ToEnvelope(string topic, BasicProperties? properties = null)
    {
        if (this is { ValidFor: not null, ExpiresAfter: not null })
            throw new ArgumentException("Not sent: set ValidFor or ExpiresAfter, and not both.");
        if (AtMostOnce && (Retain || ExpiresAfter is not null))
            throw new ArgumentException("Not sent: no broker keeps an at-most-once message, so it takes neither Retain nor ExpiresAfter.");

        if (Headers is not null || ContentType is not null)
        {
            properties ??= new BasicProperties();
            (properties.Headers, properties.ContentType) = (Headers is null ? null : TopicHeaders.ToWire(Headers), ContentType);
        }

        return new Envelope(topic, Retain: Retain, ExpiresAfterMs: ToMilliseconds(ExpiresAfter, nameof(ExpiresAfter)),
            Properties: PropertiesCodec.Write(properties))
        {
            Validity = ToMilliseconds(ValidFor, nameof(ValidFor)) is { } life
                ? new Validity(DeviceClock.Boot, DeviceClock.Now.Microseconds / 1000, SystemServices.Date() / 1000, life)
                : null,
        };
    }

    private static long? ToMilliseconds(TimeSpan? time, string name) => time switch
    {
        null => null,
        { TotalMilliseconds: > 0 and <= Limits.MaxTimeToLiveMs and var life } => (long)Math.Ceiling(life),
        _ => throw new ArgumentException($"Not sent: {name} is {time} and must be positive, and at most ten years."),
    };
}
