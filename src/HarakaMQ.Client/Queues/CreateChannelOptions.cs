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

/// <summary>Lets a number of publishes be unconfirmed at once, and makes further ones wait their turn.</summary>
public sealed class ThrottlingRateLimiter(int maxConcurrentCalls) : RateLimiter
{
    private const int MaxWaiting = 1_000_000;

    private readonly ConcurrencyLimiter _limiter = new(
        new ConcurrencyLimiterOptions { PermitLimit = maxConcurrentCalls, QueueLimit = MaxWaiting });

    /// <inheritdoc/>
    public override TimeSpan? IdleDuration => _limiter.IdleDuration;

    /// <inheritdoc/>
    public override RateLimiterStatistics? GetStatistics() => _limiter.GetStatistics();

    /// <inheritdoc/>
    protected override RateLimitLease AttemptAcquireCore(int permitCount) => _limiter.AttemptAcquire(permitCount);

    /// <inheritdoc/>
    protected override ValueTask<RateLimitLease> AcquireAsyncCore(int permitCount, CancellationToken cancellationToken) =>
        _limiter.AcquireAsync(permitCount, cancellationToken);

    /// <inheritdoc/>
    protected override void Dispose(bool disposing)
    {
        if (disposing)
            _limiter.Dispose();
        base.Dispose(disposing);
    }
}
