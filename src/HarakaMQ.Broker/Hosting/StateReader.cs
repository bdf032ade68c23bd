using HarakaMQ.Broker.Links;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Hosting;

/// <summary>Lets watchers look at whichever life a broker is in. The broker stands still for each look, so keep them short.</summary>
internal sealed class StateReader(Func<BrokerInstance> life)
{
    /// <exception cref="BrokerAwayException">It is between two lives, or has stopped.</exception>
    public T Look<T>(Func<Switchboard, Instant, T> look) => life().TryInspect(look, out T? seen) ? seen : throw new BrokerAwayException();
}

internal sealed class BrokerAwayException() : Exception("The broker is stopping, or recovering from a fault of its disk. See its log.");
