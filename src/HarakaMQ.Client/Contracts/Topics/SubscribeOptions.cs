using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client;

/// <summary>Which messages a group handles one at a time and in order.</summary>
public enum GroupOrder
{
    /// <summary>Those of each topic.</summary>
    Topic,

    /// <summary>Those of each publisher, whatever their topics.</summary>
    Publisher,

    /// <summary>None: any reader may be given any message.</summary>
    None,
}

/// <summary>What happens when a subscription has <see cref="SubscribeOptions.MaxBytes"/> waiting.</summary>
public enum SubscriptionFullMode
{
    /// <summary>Its publishers wait, with their messages in their outboxes.</summary>
    HoldPublishers,

    /// <summary>Its oldest messages are dropped. The broker logs and counts them.</summary>
    DropOldest,
}

/// <summary>How a subscription is kept, shared and started. Every option may be left out.</summary>
public sealed record SubscribeOptions
{
    /// <summary>For <see cref="Attempts"/>: nothing is ever parked.</summary>
    public const int Unlimited = int.MaxValue;

    /// <summary>
    /// By what this client finds the subscription again, so that its backlog stays when the filter changes. The default is the filter.
    /// </summary>
    public string? Name { get; init; }

    /// <summary>
    /// Whether messages wait while nobody reads. By default they do for a group and for a client with an id, and requests do not.
    /// </summary>
    public bool? Durable { get; init; }

    /// <summary>Shares the messages with all other readers that give this name, on any client.</summary>
    public string? Group { get; init; }

    /// <summary>What a <see cref="Group"/> keeps in order. The default is each topic.</summary>
    public GroupOrder OrderBy { get; init; }

    /// <summary>
    /// Starts a new subscription at this date of the broker's history. <see cref="DateTimeOffset.MinValue"/> is the history's start. A
    /// subscription that exists goes on where it was.
    /// </summary>
    public DateTimeOffset? Since { get; init; }

    /// <summary>How much may wait on the broker. At least 1,024.</summary>
    public long? MaxBytes { get; init; }

    /// <summary>What happens at <see cref="MaxBytes"/>. The default loses nothing.</summary>
    public SubscriptionFullMode WhenFull { get; init; }

    /// <summary>Deletes the subscription, with what waits in it, once nobody has read it for this long.</summary>
    public TimeSpan? ExpiresWhenUnused { get; init; }

    /// <summary>Tries of a handler before its message is parked, or <see cref="Unlimited"/>. The default is the factory's.</summary>
    public int? Attempts { get; init; }

    /// <summary>The longest wait between two attempts. The default is five minutes.</summary>
    public TimeSpan? MaxRetryDelay { get; init; }

    /// <summary>Gives the retained values whenever reading starts, and not only when the subscription is made.</summary>
    public bool RetainedAtEveryStart { get; init; }

    /// <exception cref="ArgumentException">An option is bad, or two do not go together.</exception>
    internal Subscribe ToRequest(string filter, bool hasClientId, bool serves)
    {
        bool isDurable = Durable ?? (!serves && (hasClientId || Group is not null));
        var settings = new SubscriptionSettings
        {
            Name = Name ?? (serves && isDurable && Group is null ? Names.Truncate($"requests.{filter}", Limits.MaxNameBytes) : null),
            Group = Group,
            Order = (OrderKey)OrderBy,
            Since = Since is { } since ? Math.Max(SubscriptionSettings.Start, since.ToUnixTimeMilliseconds()) : null,
            RetainedAtEveryStart = RetainedAtEveryStart,
            Serves = serves,
            Limits = new QueueLimits(
                MaxBytes, WhenFull == SubscriptionFullMode.DropOldest, (long?)(ExpiresWhenUnused?.Ticks / TimeSpan.TicksPerMillisecond)),
        };
        string? problem = Names.CheckFilter(filter) ?? Check(isDurable && !hasClientId && Group is null) ?? settings.Check();
        return problem is null
            ? new Subscribe(0, filter, isDurable) { Settings = settings == SubscriptionSettings.None ? null : settings }
            : throw new ArgumentException($"Not subscribed: {problem}");
    }

    private string? Check(bool lacksId) => this switch
    {
        _ when lacksId => "Durable needs a ClientId or a Group, by which the subscription is found again.",
        { MaxBytes: < QueueLimits.LeastBytes } => $"MaxBytes is {MaxBytes} and must be at least {QueueLimits.LeastBytes}.",
        _ when !Enum.IsDefined(WhenFull) => $"WhenFull is {WhenFull} and must be HoldPublishers or DropOldest.",
        { ExpiresWhenUnused.TotalMilliseconds: < 1 or > Limits.MaxTimeToLiveMs } =>
            $"ExpiresWhenUnused is {ExpiresWhenUnused} and must be from a millisecond to ten years.",
        { Attempts: < 1 } => $"Attempts is {Attempts} and must be at least 1. For no limit, give SubscribeOptions.Unlimited.",
        { MaxRetryDelay: { TotalMilliseconds: < 1 } or { TotalDays: > 2 } } =>
            $"MaxRetryDelay is {MaxRetryDelay} and must be from a millisecond to two days.",
        _ => null,
    };
}
