using System.Threading.RateLimiting;

namespace HarakaMQ.Client;

/// <summary>How a channel reports confirms and runs its consumers.</summary>
public sealed class CreateChannelOptions(
    bool publisherConfirmationsEnabled,
    bool publisherConfirmationTrackingEnabled,
    RateLimiter? outstandingPublisherConfirmationsRateLimiter = null,
    ushort? consumerDispatchConcurrency = 1)
{
    /// <summary>
    /// Whether publishes are numbered and <see cref="IChannel.BasicAcksAsync"/> is raised. The broker confirms them either way.
    /// </summary>
    public bool PublisherConfirmationsEnabled { get; } = publisherConfirmationsEnabled;

    /// <summary>Whether <see cref="IChannel.BasicPublishAsync"/> completes only when its message is confirmed.</summary>
    public bool PublisherConfirmationTrackingEnabled { get; } = publisherConfirmationTrackingEnabled;

    /// <summary>With tracking, each publish holds a permit of this until it is confirmed.</summary>
    public RateLimiter? OutstandingPublisherConfirmationsRateLimiter { get; } = outstandingPublisherConfirmationsRateLimiter;

    /// <summary>How many of the channel's handlers may run at once. Null takes the factory's setting.</summary>
    public ushort? ConsumerDispatchConcurrency { get; } = consumerDispatchConcurrency;
}
