using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client;

/// <summary>What the broker does with a message besides delivering it.</summary>
public readonly record struct PublishOptions
{
    /// <summary>Keeps it as its topic's last value, which every new subscription is given first. An empty body clears the value.</summary>
    public bool Retain { get; init; }

    /// <summary>How long after the broker took it the message may still go to a handler. The broker's downtime does not count.</summary>
    public TimeSpan? ExpiresAfter { get; init; }

    internal Envelope ToEnvelope(string topic) => ExpiresAfter switch
    {
        null => new Envelope(topic, Retain: Retain),
        { TotalMilliseconds: > 0 and <= Limits.MaxTimeToLiveMs and var life } =>
            new Envelope(topic, Retain: Retain, ExpiresAfterMs: (long)Math.Ceiling(life)),
        _ => throw new ArgumentException($"Not sent: ExpiresAfter is {ExpiresAfter} and must be positive, and at most ten years."),
    };
}
