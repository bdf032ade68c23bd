using System.Diagnostics.CodeAnalysis;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>
/// A handler holds a permit while it runs, across all consumers of a channel. It may keep it for its next message while nobody waits.
/// </summary>
[SuppressMessage("Design", "CA1001", Justification = "A semaphore whose wait handle is never asked for holds nothing to dispose.")]
internal sealed class DispatchPermits(int count)
{
    private readonly SemaphoreSlim _free = new(count);
    private int _waiting;

    public bool AreWanted => Volatile.Read(ref _waiting) > 0;

    public async ValueTask<bool> TryAcquireAsync(CancellationToken cancellationToken)
    {
        Interlocked.Increment(ref _waiting);
        Task permit = _free.WaitAsync(cancellationToken);
        await permit.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Interlocked.Decrement(ref _waiting);
        return permit.IsCompletedSuccessfully;
    }

    public void Release() => _free.Release();
}
