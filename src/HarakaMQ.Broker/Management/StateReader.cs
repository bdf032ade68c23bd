using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Management;

/// <summary>Lets other threads look at a running broker. Each look holds the broker's lock, so keep them short.</summary>
/// <param name="tryLook">Runs an action under the broker's lock. False if the broker is not running.</param>
internal sealed class StateReader(Func<Action<BrokerView, Instant>, bool> tryLook)
{
    // A queue that moves faster than its oldest message can be loaded is shown without that message's details.
    public const int MaxLoads = 64;

    /// <exception cref="BrokerAwayException">It is restarting, or has stopped.</exception>
    public T Look<T>(Func<BrokerView, Instant, T> look)
    {
        T seen = default!;
        return tryLook((view, now) => seen = look(view, now)) ? seen : throw new BrokerAwayException();
    }

    /// <summary>A look that needs stored messages. It is repeated until they are loaded, and waits for that off the lock.</summary>
    public T Look<T>(Func<BrokerView, Instant, MessageSampler, T> look)
    {
        var sampler = new MessageSampler();
        for (int loads = 0; ; loads++)
        {
            T seen = Look((view, now) => look(view, now, sampler));
            if (loads == MaxLoads || !sampler.WaitForLoad())
                return seen;
        }
    }
}

internal sealed class BrokerAwayException() : Exception("The broker is stopping, or recovering from a fault of its disk. See its log.");
