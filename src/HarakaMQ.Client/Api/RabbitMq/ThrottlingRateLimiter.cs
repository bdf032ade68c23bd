using System.Threading.RateLimiting;

namespace HarakaMQ.Client;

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
